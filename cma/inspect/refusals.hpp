// SPDX-License-Identifier: GPL-2.0
/// Requests that we turn away, or keep waiting, before they have an id.
#pragma once

#include "cma/id.hpp"

namespace cmxx::cma {

/// A request as its sender describes it.
struct Visitor {
    /// For one that came through ib_cm.
    static Visitor of(ib_device& device, u32 port, u64 service_id, const void* private_data,
                      bool datagram, net_device* interface);

    /// For `listener`'s owner to see. Without one, for the administrator of `interface`'s
    /// namespace.
    [[gnu::cold]] void record(abi::Cause cause, Id* listener, int status = 0, u32 count = 1) const;

    ib_device& device;
    u32 port;
    u16 port_space;
    Address local;
    Address remote;
    bool datagram;
    net_device* interface;
};

/// Hears of the requests that ib_cm does not pass on.
class RefusalWatch : Pinned {
public:
    RefusalWatch() = default;
    ~RefusalWatch() { cmxx_ib_cm_watch_refusals(nullptr); }
    void start() { cmxx_ib_cm_watch_refusals(on_refusal); }

private:
    static void on_refusal(const cmxx_refusal* refusal);
};

} // namespace cmxx::cma
