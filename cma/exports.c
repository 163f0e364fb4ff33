// SPDX-License-Identifier: GPL-2.0
/* A symbol's version hashes every type in sight: these includes, in this order, give Linux's. */
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <linux/igmp.h>
#include <net/tcp.h>
#include <net/ip6_route.h>
#include <net/netns/generic.h>
#include <linux/xarray.h>
#include "kernel/glue/restrack_root.h"
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>
#include <rdma/iw_cm.h>

#include "cm/rdma_cm_extensions.h"
#include "kernel/glue/features.h"

EXPORT_SYMBOL(__rdma_create_kernel_id);
EXPORT_SYMBOL(rdma_accept);
EXPORT_SYMBOL(rdma_accept_ece);
EXPORT_SYMBOL(rdma_bind_addr);
EXPORT_SYMBOL(rdma_connect);
EXPORT_SYMBOL(rdma_connect_ece);
EXPORT_SYMBOL(rdma_connect_locked);
EXPORT_SYMBOL(rdma_consumer_reject_data);
EXPORT_SYMBOL(rdma_create_qp);
EXPORT_SYMBOL(rdma_create_user_id);
EXPORT_SYMBOL(rdma_destroy_id);
EXPORT_SYMBOL(rdma_destroy_qp);
EXPORT_SYMBOL(rdma_disconnect);
EXPORT_SYMBOL(rdma_event_msg);
EXPORT_SYMBOL(rdma_get_service_id);
EXPORT_SYMBOL(rdma_init_qp_attr);
EXPORT_SYMBOL(rdma_iw_cm_id);
EXPORT_SYMBOL(rdma_join_multicast);
EXPORT_SYMBOL(rdma_leave_multicast);
EXPORT_SYMBOL(rdma_listen);
EXPORT_SYMBOL(rdma_lock_handler);
EXPORT_SYMBOL(rdma_notify);
EXPORT_SYMBOL(rdma_read_gids);
EXPORT_SYMBOL(rdma_reject);
EXPORT_SYMBOL(rdma_reject_msg);
EXPORT_SYMBOL(rdma_resolve_addr);
EXPORT_SYMBOL(rdma_resolve_route);
EXPORT_SYMBOL(rdma_set_ack_timeout);
EXPORT_SYMBOL(rdma_set_afonly);
EXPORT_SYMBOL(rdma_set_ib_path);
EXPORT_SYMBOL(rdma_set_min_rnr_timer);
EXPORT_SYMBOL(rdma_set_reuseaddr);
EXPORT_SYMBOL(rdma_set_service_type);
EXPORT_SYMBOL(rdma_unlock_handler);

#if !CMXX_PREPARES_MRA
EXPORT_SYMBOL(rdma_res_to_id);
#endif
#if CMXX_IB_SERVICES
EXPORT_SYMBOL(rdma_resolve_ib_service);
#endif
#if CMXX_EXPORTS(CMXX_NODE_TYPES)
int rdma_restrict_node_type(struct rdma_cm_id* id, u8 node_type);
EXPORT_SYMBOL(rdma_restrict_node_type);
#endif

EXPORT_SYMBOL_GPL(cmxx_rdma_backlog_has_room);
EXPORT_SYMBOL_GPL(cmxx_rdma_blame_foreign_channel);
EXPORT_SYMBOL_GPL(cmxx_rdma_cork);
EXPORT_SYMBOL_GPL(cmxx_rdma_create_prompt_id);
EXPORT_SYMBOL_GPL(cmxx_rdma_evict_user_ids);
EXPORT_SYMBOL_GPL(cmxx_rdma_flush);
EXPORT_SYMBOL_GPL(cmxx_rdma_leave_multicast);
