// SPDX-License-Identifier: GPL-2.0
/* Linked into every test module. */
#include "kernel/glue/core.h"
#include "kernel/glue/net.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/kunit.h"

MODULE_DESCRIPTION("KUnit suites (cmxx)");
MODULE_LICENSE("GPL");
