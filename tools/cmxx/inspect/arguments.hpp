// SPDX-License-Identifier: GPL-2.0
// Values as people type them. Each throws UsageError for a wrong one.
#pragma once

#include "abi/inspection.hpp"

#include <optional>
#include <string>

namespace cmxx::inspect {

/// An address or a prefix, a port, or both.
struct EndpointPattern {
    [[nodiscard]] bool matches(const abi::Endpoint& end) const;
    /// Whether the end is a wildcard that takes requests for this address and port.
    [[nodiscard]] bool is_served_by(const abi::Endpoint& end) const;

    decltype(abi::Endpoint::host) host = {};
    /// Of `host`, where an IPv4 address is in its IPv6-mapped form. None for any address.
    std::optional<unsigned> bits;
    std::optional<u16> port;
    /// What came after a percent sign.
    std::string interface;
};

EndpointPattern parse_endpoint(std::string_view text);
u16 parse_port(std::string_view text);
u32 parse_user(const std::string& text);
/// In microseconds.
u64 parse_duration(std::string_view text);

/// Letter case, and dashes for underscores, make no difference.
bool is_same_name(std::string_view typed, std::string_view name);

} // namespace cmxx::inspect
