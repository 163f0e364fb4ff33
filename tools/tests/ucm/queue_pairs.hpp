// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <infiniband/verbs.h>

#include <vector>

#include "tools/cmxx/error.hpp"
#include "tools/cmxx/owned.hpp"

namespace cmxx::ucm {

/// QP numbers for the guest's first device. iWARP needs real QPs; the IB CM takes any number.
class QueuePairs {
public:
    QueuePairs()
    {
        const Owned<ibv_device*, ibv_free_device_list> devices(
            check(ibv_get_device_list(nullptr), "listing devices"));
        if (check(*devices, "finding a device")->transport_type != IBV_TRANSPORT_IWARP)
            return;
        context_.reset(check(ibv_open_device(*devices), "opening the device"));
        domain_.reset(check(ibv_alloc_pd(context_.get()), "allocating a PD"));
        completions_.reset(
            check(ibv_create_cq(context_.get(), 2, nullptr, nullptr, 0), "creating a CQ"));
    }

    bool is_iwarp() const { return bool{context_}; }

    uint32_t fresh()
    {
        if (!is_iwarp())
            return ++last_number_;
        ibv_qp_init_attr wanted{.send_cq = completions_.get(),
                                .recv_cq = completions_.get(),
                                .cap = {1, 1, 1, 1, 0},
                                .qp_type = IBV_QPT_RC};
        pairs_.emplace_back(check(ibv_create_qp(domain_.get(), &wanted), "creating a QP"));
        return pairs_.back()->qp_num;
    }

    void release_all()
    {
        pairs_.clear();
        last_number_ = before_first;
    }

    static constexpr uint32_t before_first = 0x1000;

private:
    Owned<ibv_context, ibv_close_device> context_;
    Owned<ibv_pd, ibv_dealloc_pd> domain_;
    Owned<ibv_cq, ibv_destroy_cq> completions_;
    std::vector<Owned<ibv_qp, ibv_destroy_qp>> pairs_;
    uint32_t last_number_ = before_first;
};

} // namespace cmxx::ucm
