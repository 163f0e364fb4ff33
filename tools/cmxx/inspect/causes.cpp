// SPDX-License-Identifier: GPL-2.0
#include "inspect/causes.hpp"

#include <fmt/core.h>

namespace cmxx::inspect {
namespace {

using enum abi::Cause;

constexpr const char* see_peer = "Run 'cmxx why' on {peer_host}, or read its program's log.";
constexpr const char* see_log = "See the kernel's log.";

constexpr std::array<Wording, abi::cause_count> wordings = {{
    {call_failed, "call_failed", "{call} failed: {error}",
     "Check the call's arguments against its manual page."},
    {wrong_state, "wrong_state", "{call} is not allowed for an id that is {state}",
     "The program calls out of order, or did not wait for an event."},
    {no_memory, "no_memory", "the kernel had no memory for {call}",
     "Free memory, or raise the memory.max of the program's cgroup."},

    {link_local_without_scope, "link_local_without_scope",
     "a link-local address was given without its interface",
     "Name the interface, as in fe80::1%eth0."},
    {address_not_local, "address_not_local", "{local_host} is not an address of this host",
     "Bind to one of this host's addresses, or to the wildcard. 'cmxx status' lists them."},
    {no_device_on_interface, "no_device_on_interface",
     "no RDMA device is attached to {interface}, which {interface_role}",
     "Use an address that 'cmxx status' lists, or attach a device with 'rdma link add'."},
    {address_not_on_device, "address_not_on_device",
     "{device} is attached to {interface}, but has no GID for {local_host}",
     "Wait if the address is new. Otherwise the GID table may be full: see 'ibv_devinfo -v'."},
    {no_device_at_all, "no_device_at_all", "this host has no RDMA device for a loopback connection",
     "'cmxx status' says how to get one."},
    {no_port_for_gid, "no_port_for_gid",
     "no active InfiniBand port is in the subnet and partition of {any_host}",
     "Compare the GID and the P_Key with those in 'ibv_devinfo -v'."},
    {port_in_use, "port_in_use", "port {local_port} is in use by {other}",
     "Choose another port, or stop its user: see 'cmxx list --port {local_port}'."},
    {port_privileged, "port_privileged", "only a privileged program may bind port {local_port}",
     "Choose a port from 1024 up, or give the program CAP_NET_BIND_SERVICE."},
    {no_free_port, "no_free_port", "every ephemeral port is in use",
     "Look for leaked ids with 'cmxx list', or widen net.ipv4.ip_local_port_range."},
    {tcp_port_in_use, "tcp_port_in_use",
     "iWARP needs TCP port {local_port} on {device}, and a socket has it",
     "Choose another port, or stop its user: see 'ss -tanp sport = {local_port}'."},
    {cannot_listen, "cannot_listen", "{device} cannot listen on {local}: {error}", see_log},

    {family_mismatch, "family_mismatch", "{local_host} and {peer_host} are of different families",
     "Give a source address of the destination's family, or none."},
    {no_route, "no_route", "there is no route to {peer_host}",
     "Check the address, and 'ip route get {peer_host}'."},
    {no_neighbour, "no_neighbour",
     "{peer_host}, or its gateway, did not answer {discovery} on {interface} in {waited}",
     "Check that the peer is up and on this network: 'ping {peer_host}'."},
    {mtu_too_small, "mtu_too_small", "the MTU of {interface} is too small for a RoCE packet",
     "Run 'sudo ip link set {interface} mtu 1500'."},
    {no_subnet_manager, "no_subnet_manager",
     "no subnet manager answers on {device}, so there is no path to {peer_host}",
     "Run opensm on one host of the fabric, or turn on a switch's manager."},
    // A host whose subnet manager has stopped refuses the query, and the kernel gets the same
    // errno.
    {no_path, "no_path", "the subnet manager gave no path from {device} to {peer_host}",
     "Check that the peer's port is active and in the same partition, and that 'sminfo' answers."},
    {port_down, "port_down", "{device} is down, so {peer_host} cannot be reached",
     "Check the cable and the interface: see 'cmxx status'."},

    {private_data_too_long, "private_data_too_long",
     "the private data for {call} is longer than the {status} bytes that fit",
     "The program must send less, or send the rest once it is connected."},
    {qp_failed, "qp_failed", "{device} could not set up the queue pair: {error}",
     "Ask for smaller or fewer queues: 'ibv_devinfo -v' has the limits."},
    {qkey_mismatch, "qkey_mismatch", "the Q_Key of {peer} is not the one that the id was given",
     "Set the same Q_Key on both sides, or none."},
    {abandoned, "abandoned",
     "{owner} gave up on {peer} after {waited}, in state {state}{after_sends}",
     "If it was waiting for the peer, check that the peer is up and has RDMA on that address."},

    {peer_has_no_listener, "peer_has_no_listener",
     "{peer} rejected the request: nothing listens on that port",
     "Start the server, or check its port with 'cmxx list --listening' on {peer_host}."},
    {peer_rejected, "peer_rejected", "{peer} rejected the {our_message}: {reason}",
     "{if_elsewhere}Run 'cmxx why' on {peer_host}, or read its program's log."},
    {peer_found_stale, "peer_found_stale", "{peer} rejected the {our_message}: {reason}",
     "Connect again. A queue pair cannot be reused until its last connection has ended."},
    {peer_gave_up, "peer_gave_up", "{peer} gave up after {waited}, before {owner} had answered",
     "Answer sooner, or raise the peer's time-out."},
    {peer_rejected_for_reason, "peer_rejected_for_reason",
     "{peer} rejected the {our_message}: {reason}", see_peer},
    {peer_rejected_or_closed, "peer_rejected_or_closed",
     "{peer} rejected the request, or closed its TCP connection", see_peer},
    {handshake_failed, "handshake_failed", "the iWARP handshake with {peer} failed: {error}",
     "Check that what listens there speaks iWARP, and not plain TCP."},

    {no_answer, "no_answer", "{peer} gave no answer to {requests} in {waited}",
     "Check that it has an RDMA device on that address, and that {traffic} gets through."},
    {no_decision, "no_decision",
     "{peer} got the request, but its program neither accepted nor rejected it in {waited}",
     "The server is stuck or too busy: see 'cmxx list --state offered' on {peer_host}."},
    {no_confirmation, "no_confirmation", "{peer} did not confirm the connection in {waited}",
     "The client is stuck or gone, or {traffic} does not get through to it."},
    {no_disconnect_answer, "no_disconnect_answer", "{peer} did not answer the disconnect",
     "The peer's program did not call rdma_disconnect, or the peer or its link went down. The "
     "connection is closed on this side."},

    {refused_no_listener, "refused_no_listener",
     "refused {peer}: nothing listens on port {local_port}",
     "Start the server, or correct the client's port."},
    {refused_other_address, "refused_other_address",
     "refused {peer}: port {local_port} has a listener, but not for {local_host} on {device}",
     "Listen on that address or the wildcard, in the network namespace that has the address. On "
     "InfiniBand, an IPoIB interface in the request's partition must have it."},
    {refused_no_route_back, "refused_no_route_back",
     "refused {peer}: its request came in on {interface}, and the route back does not go there",
     "Check 'ip route get {peer_host} from {local_host}'."},
    {refused_qp_type, "refused_qp_type",
     "refused {peer}: the listener on {local} is for another type of queue pair",
     "Use the same type on both sides."},
    {refused_stale, "refused_stale",
     "refused {peer}: an earlier connection still has the queue pair that it names",
     "The peer has restarted, or reuses queue pairs too soon. Its next try should work."},
    {refused_path, "refused_path",
     "refused {peer}: its path names a GID that is not the sender's, or not ours",
     "Look for address translation on the way, or a wrong path in the client."},
    {refused_by_owner, "refused_by_owner",
     "{owner} rejected the {their_message} from {peer}{with_error}", "Its own log may say why."},
    {refused_for_error, "refused_for_error", "refused {peer}: {error}", see_log},
    {backlog_full, "backlog_full",
     "the backlog of {owner}'s listener on {local} is full, so {peer} had to wait",
     "Accept faster, or raise the backlog and net.rdma_ucm.max_backlog."},
    {backlog_overflow, "backlog_overflow",
     "the backlog of {owner}'s listener on {local} is full, so {peer} was turned away",
     "Accept faster, or raise the listener's backlog."},
    {overloaded, "overloaded",
     "dropped a request from {peer}: too many are pending on {device}, or memory is short",
     "The sender tries again. If it goes on, look for a flood or a stuck server in 'cmxx list'."},

    {device_removed, "device_removed", "{device} was removed while {owner} used it",
     "Connect or listen again once the device is back."},
    {address_changed, "address_changed", "{interface} has failed over to another port",
     "Connect again."},
    {neighbour_moved, "neighbour_moved", "{peer_host} has moved to another MAC address",
     "Connect again. If it goes on, two hosts may have that address."},
    {join_failed, "join_failed", "cannot join the multicast group {peer_host}: {error}",
     "RoCE v2 has only IPv4 groups, and InfiniBand's need a subnet manager."},

    {foreign_channel, "foreign_channel",
     "{owner} used an event channel that was opened before it forked or changed its credentials",
     "The program must open its channels afterwards. Run it in the foreground, as its final user."},
}};

constexpr bool is_complete()
{
    for (std::size_t index = 0; index < wordings.size(); ++index) {
        if (number(wordings[index].cause) != index)
            return false;
    }
    return true;
}
static_assert(is_complete(), "each cause needs a row, in the order of abi::Cause");

constexpr Wording unknown = {{},
                             "",
                             "a failure that this command is too old to know: cause {cause}, "
                             "status {status}",
                             "Update the cmxx command to the modules' version."};

} // namespace

const Wording& wording_of(abi::Cause cause)
{
    return number(cause) < wordings.size() ? wordings[number(cause)] : unknown;
}

std::string slug_of(abi::Cause cause)
{
    return number(cause) < wordings.size() ? wording_of(cause).slug
                                           : fmt::format("cause_{}", number(cause));
}

} // namespace cmxx::inspect
