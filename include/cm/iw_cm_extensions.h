/* SPDX-License-Identifier: GPL-2.0 */
/* What iw_cm offers rdma_cm beyond Linux's interface. */
#pragma once

#include <rdma/iw_cm.h>

/* How many requests the listener's full backlog has refused since the last call. */
u32 cmxx_iw_cm_take_overflows(struct iw_cm_id* listener);
