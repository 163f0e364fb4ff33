// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/layout.hpp"

/// The memory protection table (MPT) and the memory translation table (MTT).
namespace cmxx::prm {

/// Work requests and packets carry a key with its index on top and a byte that varies below.
/// Mpt::key holds it the other way round.
constexpr u32 stored_key(u32 key)
{
    return std::rotr(key, 8);
}

constexpr u32 public_key(u32 stored)
{
    return std::rotl(stored, 8);
}

/// Ends the scatter list of a receive WQE that does not fill its stride.
inline constexpr u32 end_of_list_lkey = 0x100;

/// Bits of Mpt::rights.
namespace right {
inline constexpr u8 local_read = 1 << 0;
inline constexpr u8 local_write = 1 << 1;
inline constexpr u8 remote_read = 1 << 2;
inline constexpr u8 remote_write = 1 << 3;
inline constexpr u8 atomic = 1 << 4;
inline constexpr u8 bind = 1 << 5;
inline constexpr u8 remote = remote_read | remote_write | atomic;
} // namespace right

enum class MptStatus : u8 {
    valid = 0x0,
    free = 0x3, ///< waits for a fast registration or a bind
    /// The driver may edit it in ICM, mark it valid, and issue sync_translations.
    software = 0xf,
};

/// A region or a window.
struct Mpt {
    union {
        Choice<MptStatus, 31, 28> status;
        Flag<17> translated_io; ///< drivers set it on every region
        Field<15, 10> rights;
        Flag<9> physical; ///< addresses are bus addresses; there are no MTTs
        Flag<8> is_region;
    };
    union {
        Field<31, 8> qpn; ///< that a type 2 window is bound through
        Flag<7> type_2;
    };
    Be32 key; ///< see stored_key()
    union {
        Flag<28> may_grant_remote; ///< by fast registration
        Flag<27> fast_registration;
        Flag<25> may_invalidate;
        Flag<24> may_invalidate_remotely;
        Field<23, 0> pd;
    };
    Be64 start;
    Be64 length;
    Be32 region_key; ///< under a window, stored like `key`
    Field<23, 0> windows;
    union {
        Flag<23> has_first_byte_offset; ///< else the low bits of `start` give it
        Flag<22> covers_everything;     ///< bit 64 of the length
    };
    Bits<u64, 39, 0> mtt_offset; ///< in bytes from the start of the translation table
    Be32 mtt_capacity;           ///< entries that a fast registration may fill
    Field<20, 0> log_page_size;
    Field<20, 0> first_byte_offset;
};
static_assert(sizeof(Mpt) == 64);

/// Also an entry of the page list of a fast registration.
union Mtt {
    constexpr u64 address() const { return address_over_8 << 3; }

    /// In one assignment, whatever the entry held.
    void point_at(u64 address)
    {
        Mtt entry{};
        entry.address_over_8 = address >> 3;
        entry.present = 1;
        overwrite(*this, entry);
    }

    Bits<u64, 63, 3> address_over_8;
    Bits<u64, 0, 0> present;
};
static_assert(sizeof(Mtt) == 8);

/// The entries follow it. A driver may as well store them in ICM itself.
struct MttWrite {
    Be64 mtt_offset;
    Reserved<8> reserved;
};
static_assert(sizeof(MttWrite) == 16);

} // namespace cmxx::prm
