// SPDX-License-Identifier: GPL-2.0
/// Why something failed. Programs still get Linux's errno; this is what `cmxx why` puts in words.
#pragma once

#include "base/types.hpp"

namespace cmxx::abi {

/// New causes go at the end. Each names the fields of a Failure that matter for it.
enum class Cause : u8 {
    // A call that nothing more is known of: `call` and `status`.
    call_failed,
    wrong_state,
    no_memory,

    // The local address.
    link_local_without_scope,
    address_not_local,
    /// On `interface`, which has the local address or routes to the remote one.
    no_device_on_interface,
    /// `device` is attached to `interface`, but its GID table lacks the local address.
    address_not_on_device,
    /// For a loopback destination, which any device would do for.
    no_device_at_all,
    /// No active port is on the subnet and in the partition of an AF_IB address.
    no_port_for_gid,
    /// By `other`.
    port_in_use,
    port_privileged,
    no_free_port,
    /// An iWARP listener needs the TCP port of the same number, and a socket has that.
    tcp_port_in_use,
    /// On `device`, with `status`. A wildcard listener goes on with the other devices.
    cannot_listen,

    // The way to the peer.
    family_mismatch,
    no_route,
    /// No answer to ARP or neighbour discovery on `interface`, in `waited`.
    no_neighbour,
    /// That of `interface` has no room for the smallest RoCE packet.
    mtu_too_small,
    /// The port knows none, or it did not answer.
    no_subnet_manager,
    /// The subnet administrator knows no path.
    no_path,
    /// No answer can come, because our own port is not active.
    port_down,

    // Our side of a handshake.
    /// `status` is how many bytes would fit.
    private_data_too_long,
    /// Making or changing a kernel consumer's QP.
    qp_failed,
    /// The peer's Q_Key is not the one that the id was given.
    qkey_mismatch,
    /// The id was destroyed in `phase`, after `sends` and `waited`, before the outcome was known.
    abandoned,

    // What the peer said. Over the IB CM `status` is the reject reason, or a look-up's status.
    peer_has_no_listener,
    /// Its program did, or its listeners on that port are for other addresses.
    peer_rejected,
    peer_found_stale,
    /// Its program went away, or ran out of patience, before ours answered.
    peer_gave_up,
    peer_rejected_for_reason,
    /// iWARP drivers do not agree on how to tell these two apart.
    peer_rejected_or_closed,
    /// TCP connected, and the iWARP handshake did not.
    handshake_failed,

    // What the peer did not say, to `sends` messages in `waited`. iWARP does not count sends.
    no_answer,
    /// The peer said that it had the request, and its program never decided.
    no_decision,
    no_confirmation,
    no_disconnect_answer,

    // A request that we turned away. Only the administrator sees those that reached no listener.
    refused_no_listener,
    /// The listeners on that port are for other addresses, devices or namespaces.
    refused_other_address,
    /// We would not route to the sender through `interface`, where the request came in.
    refused_no_route_back,
    /// The listener is for another type of QP.
    refused_qp_type,
    /// It names a QP that an earlier connection still has.
    refused_stale,
    /// Its path names a GID that is not the sender's or not ours.
    refused_path,
    /// With a reject, by destroying the id, or from a kernel handler with `status`.
    refused_by_owner,
    /// With `status`.
    refused_for_error,
    /// The request waits its turn.
    backlog_full,
    /// The request could not wait.
    backlog_overflow,
    /// Past the limit on pending requests, or memory was short. Its sender tries again.
    overloaded,

    // What happened to an id.
    device_removed,
    /// The bond has failed over to another MAC.
    address_changed,
    /// The peer's address has moved to another MAC.
    neighbour_moved,
    /// For the group in `remote`, with `status`.
    join_failed,

    /// A command came from another process, or other credentials, than opened its channel.
    foreign_channel,
};

inline constexpr size_t cause_count = number(Cause::foreign_channel) + 1;

} // namespace cmxx::abi
