// SPDX-License-Identifier: GPL-2.0
/// A node's connection manager, between the node's program and the network.
#pragma once

#include <memory>

#include "mad/proto/machine.hpp"
#include "tools/simulator/timeline.hpp"

namespace cmxx::simulator {

using proto::Event;
using wire::Attribute;

/// A program's handle. They count from one on each stack, and are not used again.
using Id = u32;

/// By default what rdma_cm asks for over RoCE. The times are exponents.
struct Terms {
    u8 retries = 15;
    u8 response_timeout = 20;
    u8 packet_lifetime = 16;
};

/// The fields of a MAD that differ in a simulation.
struct Packet {
    Attribute attribute;
    u32 peer;
    /// Communication ids.
    u32 sender;
    u32 receiver;
    wire::Subject subject = wire::Subject::other;
    u16 reason = 0;
    /// A REJ carries its sender's GUID.
    bool has_guid = false;
    u8 service_timeout = proto::Machine::default_service_timeout;
    Terms terms{};
    /// The sender's, but the receiver's in a DREQ.
    u32 qpn = 0;
    /// Which request it belongs to. Only a request has this on the wire, as its private data.
    u32 call = 0;
    /// Not on the wire. Zero in an answer to a stranger.
    Id author = 0;
};

/// A communication id or a QP number, with the node that chose it.
inline u64 origin_of(u32 node, u32 number)
{
    return u64{node} << 32 | number;
}

/// What a program can do with an id.
enum class Verb : u8 {
    connect,
    look_up,
    /// Takes a new communication id, giving up a request that has had no answer.
    start_over,
    accept,
    confirm,
    reject,
    acknowledge,
    /// The MRA waits for a duplicate.
    acknowledge_later,
    disconnect,
    confirm_disconnect,
    assume_established,
    answer_look_up,
    destroy,
    /// Destroys a new request without an answer.
    drop,
};

/// Each verb reads those that it needs.
struct Arguments {
    u32 peer = 0;
    u32 call = 0;
    u32 qpn = 0;
    Terms terms{};
    u8 service_timeout = 0;
};

/// What a stack can run out of.
enum class Shortage : u8 { window, backlog, lobby, orphans };

struct Settings {
    u32 seed = 0;
    u32 first_local_id = 1;
    u32 lobby_capacity = 16384;
    /// Destroyed ids that may go on retrying a DREQ or remembering a request.
    u32 most_orphans = 131072;
};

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
    virtual void offer(Id id, u32 call) = 0;
    virtual void raise(Id id, Event event) = 0;
    virtual void on_shortage(Shortage) {}
};

class Stack {
public:
    virtual ~Stack() = default;

    virtual Id create() = 0;
    /// Returns false in a state that does not allow it.
    virtual bool perform(Id id, Verb verb, const Arguments& arguments) = 0;
    /// The program has read a request.
    virtual void on_backlog_room() {}

    /// `packet.peer` is where it came from.
    virtual void receive(const Packet& packet) = 0;
    virtual void expire(Id id) = 0;
    /// Whether every id is either connected or finished with.
    virtual bool is_at_rest() const = 0;
    /// Names something that it still holds, if there is anything.
    virtual const char* leftover() const { return nullptr; }
};

enum class Policy : u8 { ours, fixed_timer };

std::unique_ptr<Stack> make_our_stack(Host& host, const Settings& settings);
std::unique_ptr<Stack> make_fixed_timer_stack(Host& host, const Settings& settings);

} // namespace cmxx::simulator
