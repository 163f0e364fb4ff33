/* SPDX-License-Identifier: GPL-2.0 */
/* What rdma_cm offers rdma_ucm beyond Linux's interface. */
#pragma once

#include <rdma/rdma_cm.h>

/*
 * The handler of an id from rdma_create_user_id() must not block, and may run inside the call that
 * causes the event. It answers a connect request with -EBUSY when its backlog is full; this says
 * that one such request may now be offered again.
 */
void cmxx_rdma_backlog_has_room(struct rdma_cm_id* listener);

/* Announces the device's removal to its user ids, ahead of the other clients of ib_core. */
void cmxx_rdma_evict_user_ids(struct ib_device* device);
