// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <infiniband/verbs.h>

#include "tools/cmxx/error.hpp"
#include "tools/cmxx/owned.hpp"

namespace cmxx::limits {

/// The guest's first RDMA device, with what a queue pair needs.
struct Device {
    static constexpr int queue_depth = 32;

    /// Null, with errno set, if the kernel refuses.
    ibv_qp* create_qp(ibv_qp_type type) const
    {
        ibv_qp_init_attr wanted{.send_cq = completions.get(),
                                .recv_cq = completions.get(),
                                .cap = {queue_depth, 1, 1, 1, 0},
                                .qp_type = type};
        return ibv_create_qp(domain.get(), &wanted);
    }

    Owned<ibv_device*, ibv_free_device_list> all{
        check(ibv_get_device_list(nullptr), "listing devices")};
    Owned<ibv_context, ibv_close_device> context{
        check(ibv_open_device(check(*all, "finding a device")), "opening the device")};
    Owned<ibv_pd, ibv_dealloc_pd> domain{check(ibv_alloc_pd(context.get()), "allocating a PD")};
    Owned<ibv_cq, ibv_destroy_cq> completions{
        check(ibv_create_cq(context.get(), queue_depth, nullptr, nullptr, 0), "creating a CQ")};
};

} // namespace cmxx::limits
