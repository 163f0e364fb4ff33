// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/iwarp_core.h"

CMXX_MODULE("iWARP connection manager");
MODULE_ALIAS("rdma-netlink-subsys-2");
