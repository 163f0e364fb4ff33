// SPDX-License-Identifier: GPL-2.0
// What things are called. A value that only a newer kernel knows gets its number for a name.
#pragma once

#include "abi/inspection.hpp"
#include "inspect/devices.hpp"
#include "inspect/modules.hpp"

#include <cstring>
#include <string>

namespace cmxx::inspect {

inline constexpr unsigned phase_count = number(abi::Phase::device_removed) + 1;
inline constexpr double microseconds_per_second = 1e6;

std::string name_of(abi::Phase phase);
std::string name_of(abi::Call call);
std::string name_of(abi::Transport transport);
/// As it is written in a sentence.
std::string title_of(abi::Transport transport);
std::string name_of(Port::State state);
std::string name_of(Maker maker);
/// Such as "cmxx 1.0".
std::string name_of(const std::optional<Build>& build);
std::string port_space_name(u16 space);
/// Such as "mlx4_0/2".
std::string port_name(std::string_view device, unsigned port);
/// Empty for no address.
std::string family_name(const abi::Subject& subject);

// The two below give "*" for no address.

std::string host_of(const abi::Endpoint& end);
/// With its port, if it has one.
std::string name_of(const abi::Endpoint& end);

/// Such as "rping[123]", "[nvmet_rdma]" or, where the process is hidden, "(alice)".
std::string name_of(const abi::Owner& owner);
std::string user_name(u32 uid);

/// Such as "12 ms", "74 s" or "3 h".
std::string duration_in_words(u64 microseconds);
/// Such as "1 request" or "16 requests".
std::string counted(u64 count, std::string_view noun);

template <std::size_t size> std::string_view text_in(const std::array<char, size>& field)
{
    return {field.data(), strnlen(field.data(), size)};
}

/// It is another user's process, of which the kernel has told only the user.
inline bool is_hidden(const abi::Owner& owner)
{
    return owner.kind == abi::Owner::Kind::process && text_in(owner.name).empty();
}

inline double seconds_in(u64 microseconds)
{
    return static_cast<double>(microseconds) / microseconds_per_second;
}

inline double per_second(u64 count, u64 microseconds)
{
    return microseconds ? static_cast<double>(count) / seconds_in(microseconds) : 0;
}

inline u16 family_of(const abi::Subject& subject)
{
    return subject.local.family ? subject.local.family : subject.remote.family;
}

/// None where the transport does not count its sends.
inline std::optional<unsigned> retries_of(const abi::Subject& subject)
{
    return subject.sends ? std::optional(subject.sends - 1U) : std::nullopt;
}

} // namespace cmxx::inspect
