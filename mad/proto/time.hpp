// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

namespace cmxx::proto {

/// A duration, or a time on whatever clock the caller keeps.
using Micros = u64;

inline constexpr Micros millisecond = 1000;
inline constexpr Micros second = 1000 * millisecond;
inline constexpr Micros never = ~Micros{0};

/// The specification gives times as n in 4.096 µs x 2^n. We count none as under a millisecond.
constexpr Micros from_exponent(u8 exponent)
{
    return max((4096ULL << min(exponent, 31)) / 1000, millisecond);
}

/// The exponent that covers a round trip and the other adapter's delay. IBA 12.7.34.
constexpr u8 ack_timeout(u8 packet_lifetime, u8 adapter_delay)
{
    const int round_trip = packet_lifetime + 1;
    const int larger = max(round_trip, adapter_delay);
    // The sum needs the next power of two only when its terms are close.
    const bool close = larger - min(round_trip, adapter_delay) <= 1;
    return static_cast<u8>(min(larger + close, 31));
}

} // namespace cmxx::proto
