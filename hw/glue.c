// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/pci.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/verbs.h"

/* There is no MODULE_DEVICE_TABLE: Linux's own driver stays the one that a card loads. */
CMXX_MODULE("ConnectX InfiniBand driver");
