// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/net.h"
#include "kernel/glue/rdma.h"

#define CREATE_TRACE_POINTS
#include "mad/trace_events.h"
#include "kernel/glue/ib_cm_trace.h"

CMXX_MODULE("InfiniBand connection manager");
