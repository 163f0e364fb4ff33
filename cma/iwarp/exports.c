// SPDX-License-Identifier: GPL-2.0
/* The symbol versions match Linux's only with exactly these includes. */
#include <linux/module.h>
#include <rdma/iw_cm.h>

#include "cm/iw_cm_extensions.h"

EXPORT_SYMBOL(iw_cm_accept);
EXPORT_SYMBOL(iw_cm_connect);
EXPORT_SYMBOL(iw_cm_disconnect);
EXPORT_SYMBOL(iw_cm_init_qp_attr);
EXPORT_SYMBOL(iw_cm_listen);
EXPORT_SYMBOL(iw_cm_reject);
EXPORT_SYMBOL(iw_create_cm_id);
EXPORT_SYMBOL(iw_destroy_cm_id);
EXPORT_SYMBOL(iwcm_reject_msg);

EXPORT_SYMBOL_GPL(cmxx_iw_cm_take_overflows);
