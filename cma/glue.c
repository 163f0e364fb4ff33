// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/net.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/configfs.h"
#include "kernel/glue/inspection.h"

#define CREATE_TRACE_POINTS
#include "cma/trace_events.h"
#include "kernel/glue/rdma_cm_trace.h"

CMXX_MODULE("RDMA connection manager");
