/* SPDX-License-Identifier: GPL-2.0 */
/*
 * InfiniBand's service records. An older kernel gets just enough of each type for the C++ to
 * compile, and KERNEL_HAS_IB_SERVICES keeps that code from running.
 */
#pragma once

#include <rdma/ib_sa.h>
#include <rdma/rdma_cm.h>

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

#if !CMXX_IB_SERVICES
struct sa_service_rec {
    __be64 id;
    u8 gid[16], reserved[2], name[64];
    __be16 pkey;
};
struct rdma_ucm_ib_service {
    u64 service_id;
    u8 service_name[64];
    u32 flags;
};
struct rdma_ucm_resolve_ib_service {
    u32 id;
    struct rdma_ucm_ib_service ibs;
};
enum { RDMA_USER_CM_IB_SERVICE_FLAG_ID = 1, RDMA_USER_CM_IB_SERVICE_FLAG_NAME };
enum { RDMA_USER_CM_QUERY_IB_SERVICE = 3 };
CMXX_VALUE(RDMA_CM_EVENT_ADDRINFO_RESOLVED, (enum rdma_cm_event_type)16);
CMXX_VALUE(RDMA_CM_EVENT_ADDRINFO_ERROR, (enum rdma_cm_event_type)17);
int rdma_resolve_ib_service(struct rdma_cm_id*, struct rdma_ucm_ib_service*);
int ib_sa_service_rec_get(struct ib_sa_client*, struct ib_device*, u32, struct sa_service_rec*,
                          ib_sa_comp_mask, unsigned long, gfp_t,
                          void (*)(int, struct sa_service_rec*, unsigned int, void*), void*,
                          struct ib_sa_query**);
#endif

CMXX_VALUE(KERNEL_HAS_IB_SERVICES, (bool)CMXX_IB_SERVICES);
CMXX_TYPE(struct sa_service_rec);
CMXX_TYPE(struct rdma_ucm_ib_service);
CMXX_TYPE(struct rdma_ucm_resolve_ib_service);
CMXX_CONST(RDMA_USER_CM_IB_SERVICE_FLAG_ID);
CMXX_CONST(RDMA_USER_CM_IB_SERVICE_FLAG_NAME);
CMXX_CONST(RDMA_USER_CM_QUERY_IB_SERVICE);
CMXX_CONST(IB_SA_SERVICE_REC_SERVICE_ID);
CMXX_CONST(IB_SA_SERVICE_REC_SERVICE_NAME);
CMXX_SYMBOL(ib_sa_service_rec_get);
CMXX_SYMBOL(rdma_resolve_ib_service);
