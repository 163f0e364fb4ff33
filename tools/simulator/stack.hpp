// SPDX-License-Identifier: GPL-2.0
/// A node's connection manager, between the node's program and the network.
#pragma once

#include <memory>

#include "mad/proto/machine.hpp"
#include "tools/simulator/timeline.hpp"

namespace cmxx::simulator {

using proto::Event;
using wire::Attribute;

/// Ids count from one on each node, and are not used again.
using Id = u32;

/// What rdma_cm asks for over RoCE. The times are exponents.
inline constexpr u8 max_retries = 15;
inline constexpr u8 response_timeout = 20;
inline constexpr u8 packet_lifetime = 16;

/// The fields of a MAD that differ in a simulation.
struct Packet {
    Attribute attribute;
    u32 peer;
    Id sender;
    Id receiver;
    wire::Subject subject = wire::Subject::other;
    u16 reason = 0;
};

/// A request, as its server tells it from others.
inline u64 origin_of(u32 node, Id id)
{
    return u64{node} << 32 | id;
}

/// What a stack sees of its node.
class Host {
public:
    virtual ~Host() = default;
    /// The kernel's clock, which moves in ticks.
    virtual Micros clock() const = 0;
    /// Calls Stack::expire() at the first tick that is not before `deadline`.
    virtual void wake(Id id, Micros deadline) = 0;
    /// `packet.peer` is where it goes.
    virtual void send(const Packet& packet) = 0;
    virtual bool has_backlog_room() const = 0;
    virtual void offer(Id id, u64 origin) = 0;
    virtual void raise(Id id, Event event) = 0;
};

class Stack {
public:
    virtual ~Stack() = default;

    virtual Id connect(u32 peer) = 0;
    virtual void accept(Id id) = 0;
    virtual void confirm(Id id) = 0;
    /// Sends a DREQ, or answers one.
    virtual void disconnect(Id id) = 0;
    virtual void destroy(Id id) = 0;
    /// The program has read a request.
    virtual void on_backlog_room() {}

    /// `packet.peer` is where it came from.
    virtual void receive(const Packet& packet) = 0;
    virtual void expire(Id id) = 0;
    /// Whether every id is either connected or finished with.
    virtual bool is_at_rest() const = 0;
};

std::unique_ptr<Stack> make_our_stack(Host& host, u32 seed);
std::unique_ptr<Stack> make_fixed_timer_stack(Host& host);

} // namespace cmxx::simulator
