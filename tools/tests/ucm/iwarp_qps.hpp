// SPDX-License-Identifier: GPL-2.0
/// Real QPs for threads, on iWARP devices that come and go.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "tools/cmxx/owned.hpp"

namespace cmxx::ucm {

/// A device cannot go while it is open, so nothing here lasts: later calls displace every QP,
/// whatever its connection is doing, and a device is closed with its last QP.
class IwarpQps {
public:
    using Qp = std::shared_ptr<ibv_qp>;

    /// Null for a device that is of another kind, or has gone.
    Qp fresh(int device_index)
    {
        const std::shared_ptr<Device> device = find(device_index);
        ibv_qp* made = device ? device->create_qp() : nullptr;
        const Qp qp = made ? Qp(made, [device](ibv_qp* old) { ibv_destroy_qp(old); }) : Qp();
        keep(qp);
        return qp;
    }

    bool is_iwarp(int device_index) { return bool{find(device_index)}; }

    void age() { keep({}); }

private:
    struct Device {
        ibv_qp* create_qp() const
        {
            ibv_qp_init_attr wanted{.send_cq = completions.get(),
                                    .recv_cq = completions.get(),
                                    .cap = {1, 1, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC};
            return domain && completions ? ibv_create_qp(domain.get(), &wanted) : nullptr;
        }

        Owned<ibv_context, ibv_close_device> context;
        Owned<ibv_pd, ibv_dealloc_pd> domain;
        Owned<ibv_cq, ibv_destroy_cq> completions;
    };
    /// By index. Null unless it is iWARP.
    using Devices = std::map<int, std::shared_ptr<Device>>;

    static std::shared_ptr<Device> open(int device_index)
    {
        const Owned<ibv_device*, ibv_free_device_list> all(ibv_get_device_list(nullptr));
        for (ibv_device** each = all.get(); each && *each; ++each) {
            if ((*each)->transport_type != IBV_TRANSPORT_IWARP ||
                ibv_get_device_index(*each) != device_index)
                continue;
            auto device = std::make_shared<Device>();
            device->context.reset(ibv_open_device(*each));
            if (ibv_context* context = device->context.get()) {
                device->domain.reset(ibv_alloc_pd(context));
                device->completions.reset(ibv_create_cq(context, 2, nullptr, nullptr, 0));
            }
            return device;
        }
        return {};
    }

    std::shared_ptr<Device> find(int device_index)
    {
        const std::lock_guard guard(mutex_);
        const auto [entry, is_new] = devices_.try_emplace(device_index);
        if (is_new)
            entry->second = open(device_index);
        return entry->second;
    }

    /// What it displaces goes once the lock is free.
    void keep(Qp qp)
    {
        Devices closing;
        const std::lock_guard guard(mutex_);
        std::swap(qp, recent_[++calls_ % recent_.size()]);
        if (calls_ % (2 * recent_.size()) == 0)
            std::swap(closing, devices_);
    }

    std::mutex mutex_;
    Devices devices_;
    std::array<Qp, 64> recent_;
    size_t calls_ = 0;
};

} // namespace cmxx::ucm
