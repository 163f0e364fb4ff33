// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/iwarp/glue.h"
