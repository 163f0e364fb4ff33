// SPDX-License-Identifier: GPL-2.0
#include "inspect/arguments.hpp"

#include "error.hpp"
#include "inspect/names.hpp"
#include "text.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <pwd.h>

#include <algorithm>
#include <charconv>

namespace cmxx::inspect {
namespace {

using Host = decltype(abi::Endpoint::host);

constexpr Host ipv4_wildcard = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr auto nowhere = std::string_view::npos;
constexpr unsigned ipv6_bits = 128;
constexpr unsigned ipv4_bits = 32;

[[noreturn]] void refuse(std::string_view text, std::string_view wanted)
{
    throw UsageError(fmt::format("'{}' is not {}", printable(text), wanted));
}

/// Cuts the text at its last `mark`, and returns what came after.
std::optional<std::string_view> cut_at(char mark, std::string_view& text)
{
    const std::size_t at = text.rfind(mark);
    if (at == nowhere)
        return {};
    const std::string_view after = text.substr(at + 1);
    text = text.substr(0, at);
    return after;
}

bool share_prefix(const Host& one, const Host& other, unsigned bits)
{
    const unsigned whole = bits / 8;
    const unsigned more = bits % 8;
    return std::equal(one.begin(), one.begin() + whole, other.begin()) &&
           (more == 0 || (one[whole] ^ other[whole]) >> (8 - more) == 0);
}

bool is_ipv4(const Host& host)
{
    return share_prefix(host, ipv4_wildcard, ipv6_bits - ipv4_bits);
}

/// A zone is an interface's name or index.
std::string interface_of(std::string_view zone)
{
    std::array<char, IF_NAMESIZE> name = {};
    const auto index = whole_number(zone);
    return std::string(index && if_indextoname(*index, name.data()) ? name.data() : zone);
}

} // namespace

bool EndpointPattern::matches(const abi::Endpoint& end) const
{
    if (port && port != end.port)
        return false;
    return !bits || (end.family != 0 && is_ipv4(host) == is_ipv4(end.host) &&
                     share_prefix(host, end.host, *bits));
}

bool EndpointPattern::is_served_by(const abi::Endpoint& end) const
{
    // IPv6's wildcard takes IPv4 too.
    return (!port || port == end.port) &&
           (end.host == Host{} || (end.host == ipv4_wildcard && is_ipv4(host)));
}

EndpointPattern parse_endpoint(std::string_view text)
{
    EndpointPattern pattern;
    std::string_view rest = text;
    const bool has_port = std::ranges::count(rest, ':') == 1 ||
                          (rest.find(']') != nowhere && rest.rfind(':') > rest.find(']'));
    if (const auto port = has_port ? cut_at(':', rest) : std::nullopt; port && port != "*")
        pattern.port = parse_port(*port);
    if (rest == "*" || (has_port && rest.empty()))
        return pattern;

    std::string bare(rest);
    std::erase_if(bare, [](char mark) { return mark == '[' || mark == ']'; });
    rest = bare;
    const auto length = cut_at('/', rest);
    pattern.interface = interface_of(cut_at('%', rest).value_or(""));
    const bool ipv4 = rest.find(':') == nowhere;
    const std::string mapped = fmt::format("{}{}", ipv4 ? "::ffff:" : "", rest);
    if (inet_pton(AF_INET6, mapped.c_str(), pattern.host.data()) != 1 ||
        (ipv4 && rest.find('.') == nowhere))
        refuse(text, "an IP address, a prefix or a GID, in numbers");

    const unsigned longest = ipv4 ? ipv4_bits : ipv6_bits;
    const auto bits = length ? whole_number(*length) : longest;
    if (!bits || *bits > longest)
        refuse(text, fmt::format("a prefix with a length from 0 to {}", longest));
    pattern.bits = ipv6_bits - longest + *bits;
    return pattern;
}

u16 parse_port(std::string_view text)
{
    const auto port = whole_number(text.substr(text.starts_with(':') ? 1 : 0));
    if (!port || *port > UINT16_MAX)
        refuse(text, "a port from 0 to 65535");
    return *port;
}

u32 parse_user(const std::string& text)
{
    if (const passwd* user = getpwnam(text.c_str()))
        return user->pw_uid;
    const auto uid = whole_number(text);
    if (!uid || *uid > UINT32_MAX)
        refuse(text, "a user's name or number");
    return *uid;
}

u64 parse_duration(std::string_view text)
{
    constexpr auto units = std::to_array<std::pair<std::string_view, double>>({
        {"seconds", 1},
        {"secs", 1},
        {"minutes", 60},
        {"mins", 60},
        {"ms", 0.001},
        {"hours", 3600},
        {"hrs", 3600},
        {"days", 86400},
    });
    constexpr double longest = 1e18;
    std::string words = lower_case(std::string(text));
    std::erase(words, ' ');
    const std::string_view typed(words.data(), words.size() - (words.ends_with("ago") ? 3 : 0));

    double amount = 0;
    const char* after = std::from_chars(typed.begin(), typed.end(), amount).ptr;
    const auto* unit = std::ranges::find_if(
        units, [&](const auto& one) { return one.first.starts_with({after, typed.end()}); });
    amount *= unit == units.end() ? 0 : unit->second * microseconds_per_second;
    if (amount >= 1 && amount <= longest)
        return static_cast<u64>(amount);
    refuse(text, "a length of time such as 90, 10m, 2h or 1d");
}

bool is_same_name(std::string_view typed, std::string_view name)
{
    const auto plain = [](unsigned char mark) { return mark == '-' ? '_' : std::tolower(mark); };
    return std::ranges::equal(typed, name, {}, plain, plain);
}

} // namespace cmxx::inspect
