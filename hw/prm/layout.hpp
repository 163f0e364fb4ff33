// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/endian.hpp"

/// The programming interface of the ConnectX (Hermon, MT25408): what a driver and the card write
/// for each other. Everything is big-endian, and reserved bytes are written as zero.
namespace cmxx::prm {

template <unsigned High, unsigned Low> using Field = Bits<u32, High, Low>;
template <unsigned Bit> using Flag = Bits<u32, Bit, Bit>;
template <unsigned High, unsigned Low> using ByteField = Bits<u8, High, Low>;
template <size_t Size> using Reserved = std::array<u8, Size>;

/// A field that holds an enumeration. It may read as a value that has no name.
template <class Enum, unsigned High, unsigned Low> class Choice {
public:
    constexpr operator Enum() const { return static_cast<Enum>(u32{bits_}); }

    constexpr Choice& operator=(Enum value)
    {
        bits_ = number(value);
        return *this;
    }

private:
    Field<High, Low> bits_;
};

/// Assigns a whole layout, which its bit fields otherwise forbid.
template <class Layout> void overwrite(Layout& to, const Layout& from)
{
    __builtin_memmove(static_cast<void*>(&to), &from, sizeof to);
}

/// The unit of ICM, of the firmware area and of doorbell pages, whatever the host's page size.
inline constexpr unsigned log_page_size = 12;
inline constexpr u32 page_size = 1U << log_page_size;

/// Queue numbers, ring counters and packet sequence numbers all have 24 bits.
inline constexpr u32 mask24 = 0xffffff;

/// Where the pages of a queue are listed.
union QueuePages {
    Bits<u64, 61, 56> log_page_size; ///< in units of prm::page_size
    Bits<u64, 39, 0> mtt_offset;     ///< in bytes from the start of the translation table
};
static_assert(sizeof(QueuePages) == 8);

/// The owner bit that marks entry number `counter` of a ring as written. It flips on every lap,
/// so a fresh ring is filled with ones.
constexpr bool owner_bit(u32 counter, unsigned log_entries)
{
    return counter >> log_entries & 1;
}

/// Whether `owner` is that bit. Do not compare with owner_bit(): for x86, GCC 12.2 turns such a
/// branch into a test of the counter alone.
constexpr bool is_written(u32 owner, u32 counter, unsigned log_entries)
{
    return (((owner << log_entries) ^ counter) & (1U << log_entries)) == 0;
}

} // namespace cmxx::prm
