/* SPDX-License-Identifier: GPL-2.0 */
/* iw_cm's interface. */
#pragma once

#include <rdma/iw_cm.h>

#include "cm/iw_cm_extensions.h"
#include "kernel/glue/bind.h"

CMXX_TYPE(struct iw_cm_id);
CMXX_TYPE(struct iw_cm_event);
CMXX_TYPE(struct iw_cm_conn_param);
CMXX_SYMBOL(iw_create_cm_id);
CMXX_SYMBOL(iw_destroy_cm_id);
CMXX_SYMBOL(iw_cm_listen);
CMXX_SYMBOL(iw_cm_connect);
CMXX_SYMBOL(iw_cm_accept);
CMXX_SYMBOL(iw_cm_reject);
CMXX_SYMBOL(iw_cm_disconnect);
CMXX_SYMBOL(iw_cm_init_qp_attr);
CMXX_SYMBOL(iwcm_reject_msg);
CMXX_SYMBOL(cmxx_iw_cm_take_overflows);
