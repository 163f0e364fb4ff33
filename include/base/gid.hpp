// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/endian.hpp"

namespace cmxx {

/// A GID or an IPv6 address, or an IPv4 address in its IPv6-mapped form.
struct Gid {
    static Gid of(const auto& sixteen_bytes) { return std::bit_cast<Gid>(sixteen_bytes); }

    static Gid of_ipv4(u32 host)
    {
        Gid gid{};
        gid.low = ipv4_marker << 32 | host;
        return gid;
    }

    template <class T> T as() const { return std::bit_cast<T>(*this); }
    bool is_ipv4() const { return high == 0 && low >> 32 == ipv4_marker; }
    u32 ipv4() const { return static_cast<u32>(low); }

    bool operator==(const Gid& other) const
    {
        return high.raw() == other.high.raw() && low.raw() == other.low.raw();
    }

    static constexpr u64 ipv4_marker = 0xffff;
    Be64 high;
    Be64 low;
};

} // namespace cmxx
