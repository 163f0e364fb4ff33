/* SPDX-License-Identifier: GPL-2.0 */
/* What rdma_cm's suites need beyond what ib_cm's do. */
#pragma once

#include <linux/igmp.h>
#include <linux/inet.h>
#include <linux/inetdevice.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/inspection.h"
#include "kunit/cma/netlink_glue.h"
#include "kunit/mad/glue.h"

CMXX_SYMBOL(yield);

CMXX_SYMBOL(inet_pton_with_scope);
CMXX_SYMBOL(get_net_ns_by_id);

CMXX_SYMBOL(ib_device_get_by_name);
CMXX_SYMBOL(rdma_restrack_count);
CMXX_SYMBOL(ib_dispatch_event);
CMXX_TYPE(enum ib_event_type);
CMXX_INLINE(ib_device_try_get);
CMXX_SYMBOL(ib_unregister_device_and_put);
CMXX_HELPER(struct ib_pd*, make_domain, (struct ib_device * device), return ib_alloc_pd(device, 0));
CMXX_INLINE(ib_dealloc_pd);
CMXX_HELPER(struct ib_cq*, make_completion_queue, (struct ib_device * device),
            return ib_alloc_cq(device, NULL, 16, 0, IB_POLL_WORKQUEUE));
CMXX_SYMBOL(ib_free_cq);
CMXX_SYMBOL(ib_query_qp);

CMXX_VALUE(PORT_OF_BOTH_ROCES, RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP);
CMXX_VALUE(PORT_OF_INFINIBAND, RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI);
CMXX_SYMBOL(ib_device_set_netdev);
