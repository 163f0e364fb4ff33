/* SPDX-License-Identifier: GPL-2.0 */
/* ib_cm's tracepoints of the two common shapes. Read once to define them, and once to call them. */
#include "kernel/glue/features.h"

CMXX_ID_EVENT(icm_send_req);
CMXX_ID_EVENT(icm_send_mra);
CMXX_ID_EVENT(icm_send_rep);
CMXX_ID_EVENT(icm_send_rtu);
CMXX_ID_EVENT(icm_send_dreq);
CMXX_ID_EVENT(icm_send_drep);
CMXX_ID_EVENT(icm_send_sidr_req);
CMXX_ID_EVENT(icm_send_sidr_rep);
CMXX_ID_EVENT(icm_send_dup_req);
CMXX_ID_EVENT(icm_send_dup_rep);

#if CMXX_PREPARES_MRA
CMXX_ID_EVENT(icm_prepare_mra_unknown_err);
#else
CMXX_ID_EVENT(icm_send_mra_unknown_err);
#endif
CMXX_ID_EVENT(icm_send_unknown_rej_err);
CMXX_ID_EVENT(icm_send_rep_err);
CMXX_ID_EVENT(icm_send_cm_rtu_err);
CMXX_ID_EVENT(icm_dreq_skipped);
CMXX_ID_EVENT(icm_send_drep_err);
CMXX_ID_EVENT(icm_establish_err);
CMXX_ID_EVENT(icm_qp_init_err);
CMXX_ID_EVENT(icm_qp_rtr_err);
CMXX_ID_EVENT(icm_qp_rts_err);

CMXX_ID_EVENT(icm_no_listener_err);
CMXX_ID_EVENT(icm_mra_unknown_err);
CMXX_ID_EVENT(icm_rej_unknown_err);
CMXX_ID_EVENT(icm_rep_unknown_err);
CMXX_ID_EVENT(icm_dreq_unknown_err);

CMXX_PACKET_EVENT(icm_issue_rej);
CMXX_PACKET_EVENT(icm_issue_drep);
CMXX_PACKET_EVENT(icm_staleconn_err);
CMXX_PACKET_EVENT(icm_no_priv_err);
CMXX_PACKET_EVENT(icm_remote_no_priv_err);
CMXX_PACKET_EVENT(icm_insert_failed_err);
