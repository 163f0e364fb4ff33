/* SPDX-License-Identifier: GPL-2.0 */
/* rdma_cm's interface, and the parts of ib_core that only it uses. */
#pragma once

#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>
#include <rdma/restrack.h>

#include "cm/rdma_cm_extensions.h"
#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

/* The module has these on every kernel, and exports them where the kernel knows them. */
struct rdma_cm_id* rdma_res_to_id(struct rdma_restrack_entry*);
int rdma_restrict_node_type(struct rdma_cm_id*, u8);

CMXX_TYPE(struct rdma_cm_id);
CMXX_TYPE(struct rdma_route);
CMXX_TYPE(struct rdma_addr);
CMXX_TYPE(struct rdma_cm_event);
CMXX_TYPE(struct rdma_conn_param);
CMXX_TYPE(struct rdma_ud_param);
CMXX_CONST(RDMA_UDP_QKEY);
CMXX_SYMBOL(__rdma_create_kernel_id);
CMXX_SYMBOL(rdma_create_user_id);
CMXX_SYMBOL(rdma_destroy_id);
CMXX_SYMBOL(rdma_bind_addr);
CMXX_SYMBOL(rdma_resolve_addr);
CMXX_SYMBOL(rdma_resolve_route);
CMXX_SYMBOL(rdma_set_ib_path);
CMXX_SYMBOL(rdma_listen);
CMXX_SYMBOL(rdma_connect);
CMXX_SYMBOL(rdma_connect_locked);
CMXX_SYMBOL(rdma_connect_ece);
CMXX_SYMBOL(rdma_accept);
CMXX_SYMBOL(rdma_accept_ece);
CMXX_SYMBOL(rdma_reject);
CMXX_SYMBOL(rdma_notify);
CMXX_SYMBOL(rdma_disconnect);
CMXX_SYMBOL(rdma_create_qp);
CMXX_SYMBOL(rdma_destroy_qp);
CMXX_SYMBOL(rdma_init_qp_attr);
CMXX_SYMBOL(rdma_join_multicast);
CMXX_SYMBOL(rdma_leave_multicast);
CMXX_SYMBOL(rdma_lock_handler);
CMXX_SYMBOL(rdma_unlock_handler);
CMXX_SYMBOL(rdma_set_service_type);
CMXX_SYMBOL(rdma_set_reuseaddr);
CMXX_SYMBOL(rdma_set_afonly);
CMXX_SYMBOL(rdma_set_ack_timeout);
CMXX_SYMBOL(rdma_set_min_rnr_timer);
CMXX_SYMBOL(rdma_get_service_id);
CMXX_SYMBOL(rdma_read_gids);
CMXX_SYMBOL(rdma_event_msg);
CMXX_SYMBOL(rdma_reject_msg);
CMXX_SYMBOL(rdma_consumer_reject_data);
CMXX_SYMBOL(rdma_iw_cm_id);
CMXX_SYMBOL(rdma_res_to_id);
CMXX_SYMBOL(rdma_restrict_node_type);
CMXX_SYMBOL(cmxx_rdma_backlog_has_room);
CMXX_SYMBOL(cmxx_rdma_blame_foreign_channel);
CMXX_SYMBOL(cmxx_rdma_cork);
CMXX_SYMBOL(cmxx_rdma_flush);
CMXX_SYMBOL(cmxx_rdma_create_prompt_id);
CMXX_SYMBOL(cmxx_rdma_evict_user_ids);
CMXX_SYMBOL(cmxx_rdma_leave_multicast);

/* ib_core exports these without a public prototype. */
void rdma_restrack_new(struct rdma_restrack_entry*, enum rdma_restrack_type);
void rdma_restrack_add(struct rdma_restrack_entry*);
void rdma_restrack_del(struct rdma_restrack_entry*);
void rdma_restrack_set_name(struct rdma_restrack_entry*, const char*);
void rdma_restrack_parent_name(struct rdma_restrack_entry*, const struct rdma_restrack_entry*);
CMXX_TYPE(struct rdma_restrack_entry);
CMXX_SYMBOL(rdma_restrack_new);
CMXX_SYMBOL(rdma_restrack_add);
CMXX_SYMBOL(rdma_restrack_del);
CMXX_SYMBOL(rdma_restrack_set_name);
CMXX_SYMBOL(rdma_restrack_parent_name);

CMXX_SYMBOL(ib_get_net_dev_by_params);

/* Linux shortened this from 18, and with it the default ACK time-out of RoCE QPs. */
CMXX_VALUE(ROCE_PACKET_LIFETIME, CMXX_SINCE(6, 2) ? 16 : 18);
CMXX_VALUE(KERNEL_HAS_RXE_ON_TUNNELS, (bool)CMXX_RXE_ON_TUNNELS);

CMXX_TYPE(struct ib_sa_client);
CMXX_SYMBOL(ib_sa_register_client);
CMXX_SYMBOL(ib_sa_unregister_client);
CMXX_SYMBOL(ib_sa_path_rec_get);
CMXX_SYMBOL(ib_sa_cancel_query);
CMXX_CONST(IB_PATH_GMP);
CMXX_CONST(IB_PATH_PRIMARY);
CMXX_CONST(IB_PATH_INBOUND);
CMXX_CONST(IB_PATH_OUTBOUND);
CMXX_CONST(IB_PATH_BIDIRECTIONAL);
CMXX_CONST(IB_SA_PATH_REC_QOS_CLASS);
CMXX_CONST(IB_SA_PATH_REC_TRAFFIC_CLASS);
CMXX_VALUE(PATH_QUERY_ENDS, IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SERVICE_ID);
CMXX_VALUE(PATH_QUERY_KIND,
           IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_PKEY | IB_SA_PATH_REC_NUMB_PATH);

CMXX_TYPE(struct ib_sa_multicast);
CMXX_TYPE(struct ib_sa_mcmember_rec);
CMXX_TYPE(enum ib_sa_mc_join_states);
CMXX_SYMBOL(ib_sa_get_mcmember_rec);
CMXX_SYMBOL(ib_sa_join_multicast);
CMXX_SYMBOL(ib_sa_free_multicast);
CMXX_SYMBOL(ib_init_ah_from_mcmember);
CMXX_VALUE(JOIN_MEMBERSHIP,
           IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_JOIN_STATE | IB_SA_MCMEMBER_REC_PORT_GID);
CMXX_VALUE(JOIN_KEYS, IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_PKEY);
CMXX_VALUE(JOIN_CLASS, IB_SA_MCMEMBER_REC_TRAFFIC_CLASS | IB_SA_MCMEMBER_REC_FLOW_LABEL |
                           IB_SA_MCMEMBER_REC_SL);
CMXX_VALUE(JOIN_LINK, IB_SA_MCMEMBER_REC_MTU | IB_SA_MCMEMBER_REC_MTU_SELECTOR |
                          IB_SA_MCMEMBER_REC_RATE | IB_SA_MCMEMBER_REC_RATE_SELECTOR |
                          IB_SA_MCMEMBER_REC_HOP_LIMIT);
