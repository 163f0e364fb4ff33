/* SPDX-License-Identifier: GPL-2.0 */
/* Calls for ib_cm's tracepoints. */
#pragma once

#include "kernel/glue/bind.h"

#undef CMXX_ID_EVENT
#undef CMXX_PACKET_EVENT
#define CMXX_ID_EVENT(name)                                                                        \
    CMXX_HELPER(void, trace_##name, (const struct ib_cm_id* id), trace_##name(id))
#define CMXX_PACKET_EVENT(name)                                                                    \
    CMXX_HELPER(void, trace_##name, (u32 local, u32 remote), trace_##name(local, remote))
#define CMXX_DETAILED_EVENT(name)                                                                  \
    CMXX_HELPER(void, trace_##name, (const struct ib_cm_id* id, u32 a), trace_##name(id, a))

#include "kernel/glue/ib_cm_trace_list.h"
#if CMXX_PREPARES_MRA
CMXX_HELPER(void, trace_icm_send_mra_unknown_err, (const struct ib_cm_id* id),
            trace_icm_prepare_mra_unknown_err(id));
#endif
CMXX_DETAILED_EVENT(icm_send_rej);
CMXX_DETAILED_EVENT(icm_mad_send_err);
CMXX_DETAILED_EVENT(icm_handler_err);
