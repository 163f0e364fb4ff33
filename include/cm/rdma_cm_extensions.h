/* SPDX-License-Identifier: GPL-2.0 */
/* What rdma_cm offers rdma_ucm beyond Linux's interface. */
#pragma once

#include <rdma/rdma_cm.h>

/*
 * rdma_create_user_id(), for a handler that only queues the event. It is called where the event
 * arises: in the call that causes it, or in a port's receive callback. It returns zero, except to
 * refuse a connect request. A request that it takes counts against the listener's backlog.
 */
struct rdma_cm_id* cmxx_rdma_create_prompt_id(rdma_cm_event_handler handler, void* context,
                                              enum rdma_ucm_port_space port_space,
                                              enum ib_qp_type qp_type);

/* One of the requests that the handler took no longer counts. Does not sleep. */
void cmxx_rdma_backlog_has_room(struct rdma_cm_id* listener);

/* Holds back what the id's port sends, briefly, because more will follow. */
void cmxx_rdma_cork(struct rdma_cm_id* id);
/* Sends what any port is holding back. */
void cmxx_rdma_flush(void);

/* Records that the calling process was refused a channel that it had not opened as it is now. */
void cmxx_rdma_blame_foreign_channel(void);

/* Leaves by the join's context: an id may have joined one address twice. */
void cmxx_rdma_leave_multicast(struct rdma_cm_id* id, void* context);

/* Announces the device's removal to its prompt ids, ahead of the other clients of ib_core. */
void cmxx_rdma_evict_user_ids(struct ib_device* device);
