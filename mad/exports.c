// SPDX-License-Identifier: GPL-2.0
/* A symbol's version hashes every type in sight: these includes, in this order, give Linux's. */
#include <linux/module.h>
#include <linux/tracepoint.h>
#include <net/netns/generic.h>
#include <linux/xarray.h>
#include "kernel/glue/restrack_root.h"
#include <rdma/ib_cm.h>

#include "cm/ib_cm_extensions.h"
#include "kernel/glue/features.h"

EXPORT_SYMBOL(ib_cm_init_qp_attr);
EXPORT_SYMBOL(ib_cm_insert_listen);
EXPORT_SYMBOL(ib_cm_listen);
EXPORT_SYMBOL(ib_cm_notify);
EXPORT_SYMBOL(ib_create_cm_id);
EXPORT_SYMBOL(ib_destroy_cm_id);
EXPORT_SYMBOL(ib_send_cm_drep);
EXPORT_SYMBOL(ib_send_cm_dreq);
EXPORT_SYMBOL(ib_send_cm_rej);
EXPORT_SYMBOL(ib_send_cm_rep);
EXPORT_SYMBOL(ib_send_cm_req);
EXPORT_SYMBOL(ib_send_cm_rtu);
EXPORT_SYMBOL(ib_send_cm_sidr_rep);
EXPORT_SYMBOL(ib_send_cm_sidr_req);
EXPORT_SYMBOL(ibcm_reject_msg);

#if !CMXX_PREPARES_MRA
EXPORT_SYMBOL(ib_send_cm_mra);
#endif
#if CMXX_EXPORTS(CMXX_PREPARES_MRA)
int ib_prepare_cm_mra(struct ib_cm_id* id);
EXPORT_SYMBOL(ib_prepare_cm_mra);
#endif

EXPORT_SYMBOL_GPL(cmxx_ib_cm_cork);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_count_sends);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_flush);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_listen_prompt);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_may_block);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_set_prompt);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_start_over);
EXPORT_SYMBOL_GPL(cmxx_ib_cm_watch_refusals);
EXPORT_SYMBOL_GPL(cmxx_lobby_close);
EXPORT_SYMBOL_GPL(cmxx_lobby_count);
EXPORT_SYMBOL_GPL(cmxx_lobby_enter);
EXPORT_SYMBOL_GPL(cmxx_lobby_leave);
EXPORT_SYMBOL_GPL(cmxx_lobby_open);
EXPORT_SYMBOL_GPL(cmxx_lobby_resize);
