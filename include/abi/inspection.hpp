// SPDX-License-Identifier: GPL-2.0
/// What rdma_cm tells `cmxx list`, `why` and `stats`, over generic netlink.
///
/// Each command is a dump of the socket's network namespace, open to any user. Each message has one
/// attribute, which holds a record. Records only grow at the end, so a reader ignores what is more
/// than it knows and takes zeros for what is less. Numbers are in host order, times are in
/// microseconds, and names end with a zero but may hold any other byte.
#pragma once

#include "abi/causes.hpp"

namespace cmxx::abi {

inline constexpr char family_name[] = "cmxx";
inline constexpr u8 family_version = 1;
inline constexpr u16 record_attribute = 1;

enum class Command : u8 { ids = 1, failures, statistics };

/// `none` is for an id that has no device.
enum class Transport : u8 { none, infiniband, roce, iwarp };
inline constexpr size_t transport_count = 4;

enum class Phase : u8 {
    idle,
    bound,
    resolving_address,
    address_resolved,
    resolving_route,
    route_resolved,
    listening,
    /// Its request waits for room in the peer's window.
    queued,
    requesting,
    /// The peer has the request, and its program has not decided.
    awaiting_decision,
    /// The peer has accepted, and our program has not confirmed.
    replied,
    /// Our program has not accepted or rejected the request.
    offered,
    /// It has accepted, and the peer has not confirmed.
    accepted,
    established,
    disconnecting,
    disconnected,
    failed,
    device_removed,
};

enum class Call : u8 {
    none,
    bind,
    resolve_address,
    resolve_route,
    listen,
    connect,
    accept,
    reject,
    create_qp,
    join,
    destroy,
};

struct Endpoint {
    /// A GID or an IPv6 address, or an IPv4 address in its IPv6-mapped form.
    std::array<u8, 16> host;
    /// AF_INET, AF_INET6, AF_IB, or zero for no address.
    u16 family;
    u16 port;
};

struct Owner {
    enum class Kind : u8 { nobody, process, kernel };

    /// As the reader's namespaces know them. Another user's process has only its `uid`, unless the
    /// reader has CAP_NET_ADMIN.
    u32 pid;
    u32 uid;
    Kind kind;
    /// Of the process or the module.
    std::array<char, 31> name;
};

/// An id, or a request that never got one.
struct Subject {
    Endpoint local;
    Endpoint remote;
    Owner owner;
    std::array<char, 64> device;
    std::array<char, 16> interface;
    /// An RDMA_PS_ constant.
    u16 port_space;
    u8 port;
    Transport transport;
    Phase phase;
    /// The peer asked for it.
    bool passive;
    bool datagram;
    /// Of its latest message that needs an answer, retries included. Zero if that is not known.
    u8 sends;
};

/// For Command::ids: each id that is not idle, in no order.
struct Id : Subject {
    /// Since it began to listen or connect, or its request came. Before that, since it was made.
    u64 age;
    u32 qp_number;
    /// A program's listener: how many requests may be unread, and how many are unread or waiting.
    u32 backlog;
    u32 pending;
    u32 reserved;
};

/// For Command::failures, in no order: the reader's own, or all for one with CAP_NET_ADMIN.
/// Repeats make one record, which describes the latest.
struct Failure : Subject {
    u64 first_ago;
    u64 last_ago;
    /// The id's age when it failed.
    u64 waited;
    u32 count;
    /// A negative errno, unless the cause says otherwise.
    s32 status;
    Owner other;
    Cause cause;
    Call call;
    std::array<u8, 6> reserved;
};

/// Bucket n counts the times above bucket n - 1 and up to this. The last has no bound.
constexpr u64 connect_time_bound(size_t bucket)
{
    return u64{16} << bucket;
}

/// For Command::statistics: one for each transport, since rdma_cm was loaded.
struct Statistics {
    struct Traffic {
        /// Requests that we sent, and that the peer accepted.
        u64 connects;
        u64 connected;
        /// Requests that reached a listener's owner, and that ended in a connection.
        u64 requests;
        u64 accepted;
        /// Ends of connections that were established, on either side.
        u64 closed;
        /// From the call that connects until the peer has accepted.
        u64 connect_time_sum;
        std::array<u64, 24> connect_times;
    };

    Transport transport;
    std::array<u8, 7> reserved;
    /// How long ago the counting began.
    u64 counted_for;
    Traffic traffic;
    /// Received over the IB CM, by reason (IBA 12.6.7.2). Zero stands for those past the end.
    std::array<u64, 36> rejects;
    /// By cause.
    std::array<u64, cause_count> failures;
};

// With no padding, no stray byte of the kernel's can leave in a record.
static_assert(std::has_unique_object_representations_v<Id> &&
              std::has_unique_object_representations_v<Failure> &&
              std::has_unique_object_representations_v<Statistics>);

} // namespace cmxx::abi
