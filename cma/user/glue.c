// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/file.h"

CMXX_MODULE("RDMA connection manager for programs");
MODULE_ALIAS("rdma-client-rdma_cm");
