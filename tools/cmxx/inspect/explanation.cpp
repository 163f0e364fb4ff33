// SPDX-License-Identifier: GPL-2.0
#include "inspect/explanation.hpp"

#include "inspect/causes.hpp"
#include "inspect/names.hpp"
#include "rdma/reasons.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <system_error>

namespace cmxx::inspect {
namespace {

using abi::Failure;
using abi::Transport;

std::string name_or(std::string_view name, const char* otherwise)
{
    return std::string(name.empty() ? otherwise : name);
}

std::string error_of(const Failure& failure)
{
    constexpr int kernels_own_unsupported = 524; // ENOTSUPP, which the C library has no words for
    if (failure.status == -kernels_own_unsupported)
        return std::generic_category().message(EOPNOTSUPP);
    return failure.status < 0 ? std::generic_category().message(-std::max(failure.status, -4095))
                              : fmt::format("status {}", failure.status);
}

std::string reason_of(const Failure& failure)
{
    if (failure.status <= 0)
        return error_of(failure);
    return (failure.datagram ? rdma::look_up_status : rdma::reject_reason)(failure.status).words;
}

std::string holder_of(const abi::Owner& other)
{
    if (other.kind == abi::Owner::Kind::nobody)
        return "another id";
    return is_hidden(other) ? "a process of " + user_name(other.uid) : name_of(other);
}

const char* traffic_of(Transport transport)
{
    switch (transport) {
    case Transport::roce:
        return "UDP port 4791";
    case Transport::iwarp:
        return "TCP";
    default:
        return "management traffic";
    }
}

} // namespace

Explanation explain(const Failure& failure)
{
    const abi::Endpoint& peer = failure.remote;
    const bool has_peer = peer.family != 0 && peer.host != decltype(peer.host){};
    const std::string local_host = host_of(failure.local);
    const std::string peer_host = peer.family ? host_of(peer) : "the peer";
    const std::string_view device = text_in(failure.device);
    const std::string requests = failure.sends ? counted(failure.sends, "request") : "";

    const auto fill = [&](const char* text) {
        using fmt::arg;
        return fmt::format(
            fmt::runtime(text), arg("cause", number(failure.cause)), arg("status", failure.status),
            arg("error", error_of(failure)),
            arg("with_error", failure.status < 0 ? ": " + error_of(failure) : ""),
            arg("reason", reason_of(failure)),
            arg("call",
                failure.call == abi::Call::none ? "a call" : "rdma_" + name_of(failure.call)),
            arg("state", name_of(failure.phase)), arg("waited", duration_in_words(failure.waited)),
            arg("owner", name_or(text_in(failure.owner.name), "the program")),
            arg("other", holder_of(failure.other)), arg("local", name_of(failure.local)),
            arg("local_host", local_host), arg("local_port", failure.local.port),
            arg("peer", peer.family ? name_of(peer) : "the peer"), arg("peer_host", peer_host),
            arg("any_host", has_peer ? peer_host : local_host),
            arg("device", name_or(device, "the device")),
            arg("interface", name_or(text_in(failure.interface), "the interface")),
            arg("interface_role", failure.phase == abi::Phase::resolving_address
                                      ? "routes to " + peer_host
                                      : "has " + local_host),
            arg("discovery", peer.family == AF_INET ? "ARP" : "neighbour discovery"),
            arg("our_message", failure.passive ? "reply" : "request"),
            arg("their_message", failure.passive ? "request" : "reply"),
            arg("if_elsewhere", failure.passive ? "" : "It may listen only on another address. "),
            arg("requests", name_or(requests, "the request")),
            arg("after_sends",
                failure.sends > 1 ? fmt::format(", with {} sends", failure.sends) : ""),
            arg("traffic", traffic_of(failure.transport)));
    };
    const Wording& wording = wording_of(failure.cause);
    return {fill(wording.sentence), fill(wording.remedy)};
}

} // namespace cmxx::inspect
