// SPDX-License-Identifier: GPL-2.0
#include "inspect/filter.hpp"

#include "error.hpp"
#include "inspect/names.hpp"
#include "text.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace cmxx::inspect {
namespace {

using abi::Subject;

/// The kernel keeps no more of a process's name.
constexpr std::size_t longest_process_name = 15;

std::string parse_name(const std::string& text)
{
    if (text.empty())
        throw UsageError("a filter's name is empty");
    return text;
}

bool has_owner(const std::string& typed, const Subject& subject)
{
    const abi::Owner& owner = subject.owner;
    const bool is_process = owner.kind == abi::Owner::Kind::process;
    const std::string_view kept =
        std::string_view(typed).substr(0, is_process ? longest_process_name : typed.size());
    return is_same_name(kept, text_in(owner.name)) || is_same_name(typed, name_of(owner)) ||
           (owner.pid != 0 && whole_number(typed) == owner.pid);
}

bool is_on(const std::string& typed, const Subject& subject)
{
    const std::string_view device = text_in(subject.device);
    const bool listens_on_all = subject.phase == abi::Phase::listening && device.empty();
    return listens_on_all || is_same_name(typed, device) ||
           is_same_name(typed, text_in(subject.interface)) ||
           is_same_name(typed, port_name(device, subject.port));
}

bool is_at(const EndpointPattern& pattern, const abi::Endpoint& end, const Subject& subject)
{
    return pattern.matches(end) && (pattern.interface.empty() || is_on(pattern.interface, subject));
}

bool listens_for(const EndpointPattern& pattern, const Subject& subject)
{
    return subject.phase == abi::Phase::listening && pattern.is_served_by(subject.local);
}

bool has_local(const EndpointPattern& pattern, const Subject& subject)
{
    return is_at(pattern, subject.local, subject) || listens_for(pattern, subject);
}

bool has_peer(const EndpointPattern& pattern, const Subject& subject)
{
    return is_at(pattern, subject.remote, subject);
}

bool has_either(const EndpointPattern& pattern, const Subject& subject)
{
    // An address with no port is mostly a peer's, and would bring up every wildcard listener.
    return is_at(pattern, subject.local, subject) || has_peer(pattern, subject) ||
           (pattern.port && listens_for(pattern, subject));
}

} // namespace

template <typename Parse, typename Match>
void Filter::require_any(const std::vector<std::string>& typed, Parse parse, Match match)
{
    if (typed.empty())
        return;
    std::vector<decltype(parse(typed.front()))> values;
    std::ranges::transform(typed, std::back_inserter(values), parse);
    conditions_.emplace_back([values, match](const Subject& subject) {
        return std::ranges::any_of(values, [&](const auto& one) { return match(one, subject); });
    });
}

Filter::Filter(const FilterOptions& options)
{
    require_any(options.addresses, parse_endpoint, has_either);
    require_any(options.local_addresses, parse_endpoint, has_local);
    require_any(options.peer_addresses, parse_endpoint, has_peer);
    require_any(options.ports, parse_port, [](u16 port, const Subject& subject) {
        return one_of(port, subject.local.port, subject.remote.port);
    });
    require_any(options.devices, parse_name, is_on);
    require_any(options.processes, parse_name, has_owner);
    require_any(options.users, parse_user, [](u32 uid, const Subject& subject) {
        return subject.owner.kind == abi::Owner::Kind::process && subject.owner.uid == uid;
    });
    if (options.ipv4 || options.ipv6) {
        conditions_.emplace_back(
            [ipv4 = options.ipv4, ipv6 = options.ipv6](const Subject& subject) {
                const u16 family = family_of(subject);
                return (ipv4 && family == AF_INET) || (ipv6 && family == AF_INET6);
            });
    }
}

bool Filter::admits(const Subject& subject) const
{
    return std::ranges::all_of(conditions_, [&](const auto& holds) { return holds(subject); });
}

} // namespace cmxx::inspect
