// SPDX-License-Identifier: GPL-2.0
/// A device's port as the CM uses it: the MAD agent, the peers and the counters.
#pragma once

#include "base/list.hpp"
#include "kernel/registration.hpp"
#include "mad/allowance.hpp"
#include "mad/outbox.hpp"

namespace cmxx::mad {

class Connection;

/// QP 1, which every CM message goes to unless a consumer redirects it.
inline constexpr u32 management_qpn = 1;

using PendingRequests = SharedAllowance<131072, 32768>;

class Port : public Counted<Port> {
public:
    Port(ib_device& device, u32 number);

    /// For a caller who knows that the device is not being removed.
    static Port* find(ib_device& device, u32 number);

    Result<> open();
    /// Afterwards nothing touches the device, although the port lives while ids refer to it.
    void close();

    ib_device& device() const { return device_; }
    u32 number() const { return number_; }
    bool is_roce() const { return roce_; }
    bool is_closing() const { return closing_.load(); }
    /// Null once the port is closed. Good until the caller's RCU section ends.
    ib_mad_agent* agent() const { return agent_.load(); }

    /// Held while a received packet is being dealt with.
    Gate reception;
    Counters counters;
    Outbox outbox{counters};
    PeerCache peers;
    /// Requests that wait for a consumer, for its answer, or for their sender to confirm.
    PendingRequests pending{get_random_u64()};
    /// Destroyed ids that still retry a DREQ or remember a request.
    Allowance<131072> orphans;
    /// Address handles that peers keep. The device has only so many, and programs need some.
    Allowance<8192> kept_handles;
    /// Packets that wait for their sender's neighbour entry.
    Allowance<4096> unresolved;
    ListHook hook;

private:
    void advertise(bool supported);

    ib_device& device_;
    u32 number_;
    bool roce_;
    bool has_files_ = false;
    Atomic<bool> closing_;
    Atomic<ib_mad_agent*> agent_;
};

/// A device that has at least one such port.
class Device : Pinned {
public:
    ~Device();
    Result<> open(ib_device& device);
    /// Drops the cached address handles, which embed local addresses and a bond's active link.
    void flush_peers();

    List<Port, &Port::hook> ports;
    ListHook hook;

private:
    IbEventHandler events_;
};

} // namespace cmxx::mad
