/* SPDX-License-Identifier: GPL-2.0 */
/* What a kernel consumer of verbs needs. */
#pragma once

#include <linux/dma-mapping.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct ib_atomic_wr);
CMXX_TYPE(struct ib_cq_init_attr);
CMXX_TYPE(struct ib_mr);
CMXX_TYPE(struct ib_port_attr);
CMXX_TYPE(struct ib_recv_wr);
CMXX_TYPE(struct ib_send_wr);
CMXX_TYPE(struct ib_sge);
CMXX_TYPE(struct ib_srq_attr);
CMXX_TYPE(struct ib_srq_init_attr);
CMXX_TYPE(struct ib_ud_wr);
CMXX_TYPE(enum ib_send_flags);

CMXX_SYMBOL(__ib_alloc_pd);
CMXX_SYMBOL(__ib_create_cq);
CMXX_SYMBOL(ib_create_srq_user);
CMXX_SYMBOL(ib_dealloc_pd_user);
CMXX_SYMBOL(ib_destroy_cq_user);
CMXX_SYMBOL(ib_destroy_srq_user);
CMXX_SYMBOL(ib_query_port);
CMXX_INLINE(ib_poll_cq);
CMXX_INLINE(ib_post_recv);
CMXX_INLINE(ib_post_send);
CMXX_INLINE(ib_post_srq_recv);
CMXX_INLINE(dma_alloc_coherent);
CMXX_INLINE(dma_free_coherent);
