// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

namespace cmxx {

/// Converts between host and network byte order, in either direction.
template <class T> constexpr T network_order(T value)
{
    if constexpr (std::endian::native == std::endian::big || sizeof(T) == 1)
        return value;
    else if constexpr (sizeof(T) == 2)
        return __builtin_bswap16(value);
    else if constexpr (sizeof(T) == 4)
        return __builtin_bswap32(value);
    else
        return __builtin_bswap64(value);
}

/// An integer stored big-endian at any alignment. It reads and assigns in host order.
template <class T> class BigEndian {
public:
    constexpr operator T() const { return network_order(raw()); }
    /// The value as Linux's __be types hold it.
    constexpr T raw() const { return std::bit_cast<T>(bytes_); }

    constexpr BigEndian& operator=(T value)
    {
        bytes_ = std::bit_cast<decltype(bytes_)>(network_order(value));
        return *this;
    }

private:
    std::array<u8, sizeof(T)> bytes_;
};

using Be16 = BigEndian<u16>;
using Be32 = BigEndian<u32>;
using Be64 = BigEndian<u64>;

/// Bits `High` down to `Low` of a big-endian word. Fields that share a word go in one union.
template <class Word, unsigned High, unsigned Low> class Bits {
public:
    using Value = std::conditional_t<(High - Low < 8), u8, Word>;

    constexpr operator Value() const { return static_cast<Value>((word_ & mask) >> Low); }

    /// It would copy the neighbouring fields too.
    Bits& operator=(const Bits&) = delete;

    /// Drops the bits of `value` that do not fit.
    constexpr Bits& operator=(Word value)
    {
        word_ = static_cast<Word>((word_ & ~mask) | ((value << Low) & mask));
        return *this;
    }

private:
    static_assert(Low <= High && High < 8 * sizeof(Word));
    static constexpr Word mask = static_cast<Word>((2ULL << High) - (1ULL << Low));

    BigEndian<Word> word_;
};

} // namespace cmxx
