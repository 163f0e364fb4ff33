/* SPDX-License-Identifier: GPL-2.0 */
/* ib_cm's interface, and the MAD layer below it. */
#pragma once

#include <rdma/ib_cm.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_sysfs.h>

#include "cm/ib_cm_extensions.h"
#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

/* The module has both functions, and exports the one that the kernel knows. */
#if CMXX_PREPARES_MRA
#define IB_CM_MRA_FLAG_DELAY 0x80
int ib_send_cm_mra(struct ib_cm_id*, u8, const void*, u8);
#else
int ib_prepare_cm_mra(struct ib_cm_id*);
#endif

CMXX_TYPE(struct ib_cm_id);
CMXX_TYPE(struct ib_cm_event);
CMXX_TYPE(struct ib_cm_req_event_param);
CMXX_TYPE(struct ib_cm_rep_event_param);
CMXX_TYPE(struct ib_cm_rej_event_param);
CMXX_TYPE(struct ib_cm_mra_event_param);
CMXX_TYPE(struct ib_cm_lap_event_param);
CMXX_TYPE(struct ib_cm_sidr_req_event_param);
CMXX_TYPE(struct ib_cm_sidr_rep_event_param);
CMXX_TYPE(struct ib_cm_req_param);
CMXX_TYPE(struct ib_cm_rep_param);
CMXX_TYPE(struct ib_cm_sidr_req_param);
CMXX_TYPE(struct ib_cm_sidr_rep_param);
CMXX_TYPE(struct rdma_ucm_ece);
CMXX_TYPE(enum ib_cm_data_size);
CMXX_CONST(IB_CM_MRA_FLAG_DELAY);
CMXX_SYMBOL(ib_create_cm_id);
CMXX_SYMBOL(ib_destroy_cm_id);
CMXX_SYMBOL(ib_cm_listen);
CMXX_SYMBOL(ib_cm_insert_listen);
CMXX_SYMBOL(ib_cm_init_qp_attr);
CMXX_SYMBOL(ib_cm_notify);
CMXX_SYMBOL(ib_send_cm_req);
CMXX_SYMBOL(ib_send_cm_rep);
CMXX_SYMBOL(ib_send_cm_rtu);
CMXX_SYMBOL(ib_send_cm_rej);
CMXX_SYMBOL(ib_send_cm_mra);
CMXX_SYMBOL(ib_prepare_cm_mra);
CMXX_SYMBOL(ib_send_cm_dreq);
CMXX_SYMBOL(ib_send_cm_drep);
CMXX_SYMBOL(ib_send_cm_sidr_req);
CMXX_SYMBOL(ib_send_cm_sidr_rep);
CMXX_SYMBOL(ibcm_reject_msg);

CMXX_TYPE(enum cmxx_request_verdict);
CMXX_SYMBOL(cmxx_ib_cm_set_prompt);
CMXX_SYMBOL(cmxx_ib_cm_may_block);
CMXX_SYMBOL(cmxx_ib_cm_start_over);
CMXX_SYMBOL(cmxx_ib_cm_listen_prompt);
CMXX_SYMBOL(cmxx_ib_cm_cork);
CMXX_SYMBOL(cmxx_ib_cm_flush);
CMXX_SYMBOL(cmxx_ib_cm_count_sends);
CMXX_TYPE(struct cmxx_refusal);
CMXX_SYMBOL(cmxx_ib_cm_watch_refusals);
CMXX_SYMBOL(cmxx_lobby_open);
CMXX_SYMBOL(cmxx_lobby_count);
CMXX_SYMBOL(cmxx_lobby_close);
CMXX_SYMBOL(cmxx_lobby_resize);
CMXX_SYMBOL(cmxx_lobby_enter);
CMXX_SYMBOL(cmxx_lobby_leave);

/* ib_core exports these without a public prototype. */
int ib_port_register_client_groups(struct ib_device*, u32, const struct attribute_group**);
void ib_port_unregister_client_groups(struct ib_device*, u32, const struct attribute_group**);
CMXX_SYMBOL(ib_port_register_client_groups);
CMXX_SYMBOL(ib_port_unregister_client_groups);
CMXX_TYPE(struct ib_port_attribute);

CMXX_TYPE(struct ib_port_modify);
CMXX_VALUE(PORT_SUPPORTS_CM, (u32)IB_PORT_CM_SUP);
CMXX_SYMBOL(ib_modify_port);

CMXX_TYPE(struct ib_event);
CMXX_TYPE(struct ib_event_handler);
CMXX_TYPE(struct list_head);
CMXX_SYMBOL(ib_register_event_handler);
CMXX_SYMBOL(ib_unregister_event_handler);

CMXX_TYPE(struct ib_mad_agent);
CMXX_TYPE(struct ib_mad_reg_req);
CMXX_TYPE(struct ib_mad_send_buf);
CMXX_TYPE(struct ib_mad_send_wc);
CMXX_TYPE(struct ib_mad_recv_buf);
CMXX_TYPE(struct ib_mad_recv_wc);
CMXX_TYPE(struct ib_wc);
CMXX_TYPE(struct ib_grh);
CMXX_TYPE(enum ib_wc_flags);
CMXX_SYMBOL(ib_register_mad_agent);
CMXX_SYMBOL(ib_unregister_mad_agent);
CMXX_SYMBOL(ib_create_send_mad);
CMXX_SYMBOL(ib_post_send_mad);
CMXX_SYMBOL(ib_free_send_mad);
CMXX_SYMBOL(ib_free_recv_mad);
CMXX_SYMBOL(ib_get_gids_from_rdma_hdr);
CMXX_SYMBOL(ib_get_rdma_header_version);
CMXX_SYMBOL(ib_init_ah_attr_from_wc);
CMXX_SYMBOL(rdma_create_ah);
CMXX_SYMBOL(rdma_destroy_ah_user);
