// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/net.h"
#include "kernel/glue/rdma.h"

CMXX_MODULE("InfiniBand connection manager");
