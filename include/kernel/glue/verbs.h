/* SPDX-License-Identifier: GPL-2.0 */
/* What a verbs driver needs of ib_core, and libmlx4's interface. */
#pragma once

#include <rdma/ib_mad.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/mlx4-abi.h>
#include <rdma/uverbs_ioctl.h>
/* Stable updates have moved this and its helpers to a header of their own. */
#ifndef rdma_umem_for_each_dma_block
#include <rdma/iter.h>
#endif

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

CMXX_CONST(EPERM);
CMXX_CONST(WQ_MEM_RECLAIM);
CMXX_SYMBOL(cancel_work_sync);
CMXX_INLINE(local_bh_disable);
CMXX_INLINE(local_bh_enable);

CMXX_TYPE(struct ib_device_modify);
CMXX_TYPE(struct ib_port_attr);
CMXX_TYPE(struct ib_port_immutable);
CMXX_TYPE(struct rdma_hw_stats);
CMXX_TYPE(struct rdma_stat_desc);
CMXX_TYPE(struct ib_cq_caps);
CMXX_TYPE(enum ib_device_cap_flags);
CMXX_TYPE(enum ib_device_modify_flags);
CMXX_TYPE(enum ib_kernel_cap_flags);
CMXX_TYPE(enum ib_port_modify_flags);
CMXX_TYPE(enum ib_port_phys_state);
CMXX_TYPE(enum ib_port_speed);
CMXX_TYPE(enum ib_port_width);
CMXX_CONST(IB_FW_VERSION_NAME_MAX);
CMXX_CONST(RDMA_CORE_PORT_IBA_IB);
CMXX_CONST(RDMA_HW_STATS_DEFAULT_LIFESPAN);
#if CMXX_SINCE(6, 17)
CMXX_HELPER(struct ib_device*, alloc_ib_device, (size_t size),
            return _ib_alloc_device(size, &init_net));
#else
CMXX_HELPER(struct ib_device*, alloc_ib_device, (size_t size), return _ib_alloc_device(size));
#endif
CMXX_SYMBOL(ib_dealloc_device);
CMXX_SYMBOL(ib_dispatch_event);
CMXX_SYMBOL(ib_register_device);
CMXX_SYMBOL(ib_unregister_device);
CMXX_SYMBOL(ib_wq);
CMXX_SYMBOL(rdma_alloc_hw_stats_struct);
CMXX_INLINE(rdma_device_to_ibdev);
CMXX_HELPER(void, set_ib_device_parent, (struct ib_device * device, struct device* parent),
            device->dev.parent = parent);

CMXX_TYPE(enum ib_process_mad_flags);
CMXX_TYPE(enum ib_mad_result);
CMXX_CONST(IB_MGMT_BASE_VERSION);
CMXX_CONST(IB_MGMT_MAD_DATA);
CMXX_CONST(IB_MGMT_MAD_HDR);

CMXX_TYPE(struct ib_ah);
CMXX_TYPE(struct rdma_ah_init_attr);
CMXX_TYPE(enum rdma_create_ah_flags);
CMXX_SYMBOL(ib_rate_to_mbps);

CMXX_TYPE(struct ib_cq);
CMXX_TYPE(struct ib_cq_init_attr);
CMXX_TYPE(struct ib_srq);
CMXX_TYPE(struct ib_srq_attr);
CMXX_TYPE(struct ib_srq_init_attr);
CMXX_TYPE(enum ib_qp_create_flags);
CMXX_VALUE(STANDARD_QP_ATTRIBUTES, (int)IB_QP_ATTR_STANDARD_BITS);
CMXX_SYMBOL(ib_modify_qp_is_ok);

CMXX_TYPE(struct ib_atomic_wr);
CMXX_TYPE(struct ib_rdma_wr);
CMXX_TYPE(struct ib_recv_wr);
CMXX_TYPE(struct ib_reg_wr);
CMXX_TYPE(struct ib_send_wr);
CMXX_TYPE(struct ib_sge);
CMXX_TYPE(struct ib_ud_wr);
CMXX_TYPE(enum ib_send_flags);

CMXX_TYPE(struct ib_mr);
CMXX_TYPE(struct ib_mw);
CMXX_TYPE(struct ib_block_iter);
CMXX_TYPE(enum ib_mr_rereg_flags);
CMXX_SYMBOL(ib_sg_to_pages);
CMXX_SYMBOL(ib_umem_copy_from);
#if CMXX_SINCE(7, 3)
#define ib_umem_get ib_umem_get_va
#endif
CMXX_HELPER(struct ib_umem*, pin_user_memory,
            (struct ib_device * device, unsigned long address, size_t size, int access),
            return ib_umem_get(device, address, size, access));
CMXX_SYMBOL(ib_umem_release);
CMXX_INLINE(ib_access_writable);
CMXX_INLINE(rdma_block_iter_dma_address);
CMXX_HELPER(u64, ib_umem_find_best_pgsz, (struct ib_umem * umem, u64 sizes, u64 iova),
            return ib_umem_find_best_pgsz(umem, sizes, iova));
CMXX_HELPER(void, start_umem_blocks, (struct ib_block_iter * at, struct ib_umem* umem, u64 size),
            __rdma_umem_block_iter_start(at, umem, size));
CMXX_SYMBOL(__rdma_block_iter_next);
CMXX_HELPER(u64, umem_bus_address, (struct ib_umem * umem),
            return sg_dma_address(umem->sgt_append.sgt.sgl));

CMXX_TYPE(struct ib_ucontext);
CMXX_TYPE(struct ib_udata);
CMXX_HELPER(int, ib_copy_from_udata, (void* to, struct ib_udata* from, size_t size),
            return ib_copy_from_udata(to, from, size));
CMXX_HELPER(int, ib_copy_to_udata, (struct ib_udata * to, void* from, size_t size),
            return ib_copy_to_udata(to, from, size));
CMXX_INLINE(ib_is_udata_cleared);
CMXX_HELPER(struct ib_ucontext*, ucontext_of, (struct ib_udata * udata),
            return container_of(udata, struct uverbs_attr_bundle, driver_udata)->context);
#if CMXX_SINCE(6, 11)
CMXX_HELPER(struct ib_udata*, udata_of_create_cq, (struct uverbs_attr_bundle * last),
            return last ? &last->driver_udata : NULL);
#else
CMXX_HELPER(struct ib_udata*, udata_of_create_cq, (struct ib_udata * last), return last);
#endif
CMXX_HELPER(unsigned long, vma_page_offset, (struct vm_area_struct * vma), return vma->vm_pgoff);
CMXX_HELPER(int, map_uncached_page,
            (struct ib_ucontext * context, struct vm_area_struct* vma, u64 address),
            return rdma_user_mmap_io(context, vma, PHYS_PFN(address), PAGE_SIZE,
                                     pgprot_noncached(vma->vm_page_prot), NULL));
CMXX_HELPER(int, map_write_combining_page,
            (struct ib_ucontext * context, struct vm_area_struct* vma, u64 address),
            return rdma_user_mmap_io(context, vma, PHYS_PFN(address), PAGE_SIZE,
                                     pgprot_writecombine(vma->vm_page_prot), NULL));

CMXX_CONST(MLX4_IB_UVERBS_ABI_VERSION);
CMXX_TYPE(struct mlx4_ib_alloc_pd_resp);
CMXX_TYPE(struct mlx4_ib_alloc_ucontext_resp);
CMXX_TYPE(struct mlx4_ib_create_cq);
CMXX_TYPE(struct mlx4_ib_create_cq_resp);
CMXX_TYPE(struct mlx4_ib_create_qp);
CMXX_TYPE(struct mlx4_ib_create_srq);
CMXX_TYPE(struct mlx4_ib_create_srq_resp);
CMXX_TYPE(struct mlx4_ib_resize_cq);
CMXX_TYPE(struct mlx4_uverbs_ex_query_device_resp);
