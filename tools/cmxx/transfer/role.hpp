// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cmxx::transfer {

/// What one side does. The numbers go on the wire, and partners differ in the lowest bit.
enum class Role : std::uint8_t { send, receive, write, respond_to_write, respond_to_read, read };

inline constexpr std::array<std::string_view, 6> role_names = {
    "send", "receive", "write", "respond", "respond --read-string or --file", "read"};

constexpr std::string_view name_of(Role role)
{
    return role_names.at(static_cast<unsigned>(role));
}

constexpr Role partner_of(Role role)
{
    return static_cast<Role>(static_cast<unsigned>(role) ^ 1U);
}

/// Whether this side has the data. The other is the sink.
constexpr bool is_source(Role role)
{
    return role == Role::send || role == Role::write || role == Role::respond_to_read;
}

/// Whether the peer reaches into this side's memory.
constexpr bool responds(Role role)
{
    return role == Role::respond_to_write || role == Role::respond_to_read;
}

} // namespace cmxx::transfer
