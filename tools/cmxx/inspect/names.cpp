// SPDX-License-Identifier: GPL-2.0
#include "inspect/names.hpp"

#include <arpa/inet.h>
#include <fmt/compile.h>
#include <pwd.h>
#include <rdma/rdma_cma.h>

#include <map>

namespace cmxx::inspect {
namespace {

constexpr std::array phase_names = {"idle",
                                    "bound",
                                    "resolving-address",
                                    "address-resolved",
                                    "resolving-route",
                                    "route-resolved",
                                    "listening",
                                    "queued",
                                    "requesting",
                                    "awaiting-decision",
                                    "replied",
                                    "offered",
                                    "accepted",
                                    "established",
                                    "disconnecting",
                                    "disconnected",
                                    "failed",
                                    "device-removed"};
static_assert(phase_names.size() == phase_count);

constexpr std::array call_names = {"none",      "bind_addr",      "resolve_addr", "resolve_route",
                                   "listen",    "connect",        "accept",       "reject",
                                   "create_qp", "join_multicast", "destroy_id"};
static_assert(call_names.size() == number(abi::Call::destroy) + 1);

constexpr std::array transport_names = {"none", "infiniband", "roce", "iwarp"};
constexpr std::array transport_titles = {"No device", "InfiniBand", "RoCE", "iWARP"};
static_assert(transport_names.size() == abi::transport_count &&
              transport_titles.size() == abi::transport_count);

constexpr std::array port_state_names = {"unknown", "down",   "initializing",
                                         "armed",   "active", "active-deferred"};
constexpr std::array maker_names = {"cmxx", "linux", "other"};

std::string pick(std::span<const char* const> names, unsigned index, const char* kind)
{
    return index < names.size() ? names[index] : fmt::format("{}-{}", kind, index);
}

} // namespace

std::string name_of(abi::Phase phase)
{
    return pick(phase_names, number(phase), "state");
}

std::string name_of(abi::Call call)
{
    return pick(call_names, number(call), "call");
}

std::string name_of(abi::Transport transport)
{
    return pick(transport_names, number(transport), "transport");
}

std::string title_of(abi::Transport transport)
{
    return pick(transport_titles, number(transport), "transport");
}

std::string name_of(Port::State state)
{
    return pick(port_state_names, number(state), "state");
}

std::string name_of(Maker maker)
{
    return maker_names.at(number(maker));
}

std::string name_of(const std::optional<Build>& build)
{
    if (!build)
        return "-";
    if (build->maker == Maker::kernel)
        return "Linux";
    const char* maker = build->maker == Maker::cmxx ? "cmxx" : "a third party";
    return build->version.empty() ? maker : fmt::format("{} {}", maker, build->version);
}

std::string port_space_name(u16 space)
{
    switch (space) {
    case RDMA_PS_TCP:
        return "tcp";
    case RDMA_PS_UDP:
        return "udp";
    case RDMA_PS_IB:
        return "ib";
    case RDMA_PS_IPOIB:
        return "ipoib";
    default:
        return fmt::format("{:#x}", space);
    }
}

std::string port_name(std::string_view device, unsigned port)
{
    return port ? fmt::format("{}/{}", device, port) : std::string(device);
}

std::string family_name(const abi::Subject& subject)
{
    const u16 family = family_of(subject);
    return family == AF_INET ? "ipv4" : family == AF_INET6 ? "ipv6" : family ? "ib" : "";
}

std::string host_of(const abi::Endpoint& end)
{
    if (end.family == 0)
        return "*";
    if (end.family == AF_INET) {
        const auto bytes = std::span(end.host).last<sizeof(in_addr)>();
        return fmt::format(FMT_COMPILE("{}.{}.{}.{}"), bytes[0], bytes[1], bytes[2], bytes[3]);
    }
    std::array<char, INET6_ADDRSTRLEN> text = {};
    return inet_ntop(AF_INET6, end.host.data(), text.data(), text.size());
}

std::string name_of(const abi::Endpoint& end)
{
    if (end.port == 0)
        return host_of(end);
    return one_of(end.family, AF_INET, 0) ? fmt::format("{}:{}", host_of(end), end.port)
                                          : fmt::format("[{}]:{}", host_of(end), end.port);
}

std::string name_of(const abi::Owner& owner)
{
    const std::string_view name = text_in(owner.name);
    if (owner.kind == abi::Owner::Kind::kernel)
        return fmt::format("[{}]", name.empty() ? "kernel" : name);
    if (owner.kind != abi::Owner::Kind::process)
        return "-";
    if (owner.pid)
        return fmt::format("{}[{}]", name, owner.pid);
    return name.empty() ? fmt::format("({})", user_name(owner.uid)) : std::string(name);
}

std::string user_name(u32 uid)
{
    static std::map<u32, std::string> known;
    const auto [entry, is_new] = known.try_emplace(uid);
    if (is_new) {
        const passwd* user = getpwuid(uid);
        entry->second = user ? user->pw_name : fmt::format("uid {}", uid);
    }
    return entry->second;
}

std::string duration_in_words(u64 microseconds)
{
    struct Unit {
        const char* name;
        u64 size;
        /// Where the next unit takes over, in this one.
        u64 limit;
    };
    constexpr u64 second = 1'000'000;
    constexpr auto units = std::to_array<Unit>({{"us", 1, 2000},
                                                {"ms", 1000, 2000},
                                                {"s", second, 180},
                                                {"min", 60 * second, 180},
                                                {"h", 3600 * second, 72},
                                                {"d", 86400 * second, UINT64_MAX}});
    const Unit* unit = units.data();
    while (microseconds / unit->size >= unit->limit)
        ++unit;
    return fmt::format("{} {}", (microseconds + (unit->size / 2)) / unit->size, unit->name);
}

std::string counted(u64 count, std::string_view noun)
{
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace cmxx::inspect
