// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/gid.hpp"
#include "hw/prm/layout.hpp"

/// Work queue entries (WQEs). A send WQE is a control segment, the segments that its opcode and
/// service need, and then data. A receive WQE is data segments alone.
namespace cmxx::prm {

inline constexpr u32 wqe_size_unit = 16;

/// The card may read this far past the last posted WQE. There the driver keeps the first word of
/// every 64-byte block but a WQE's first set to `wqe_stamp`.
inline constexpr u32 send_prefetch_bytes = 2048;
inline constexpr u32 wqe_stamp = 0xffffffff;

enum class SendOpcode : u8 {
    nop = 0x00,
    send_with_invalidate = 0x01,
    write = 0x08,
    write_with_immediate = 0x09,
    send = 0x0a,
    send_with_immediate = 0x0b,
    read = 0x10,
    compare_and_swap = 0x11,
    fetch_and_add = 0x12,
    masked_compare_and_swap = 0x14,
    masked_fetch_and_add = 0x15,
    bind_window = 0x18,
    fast_register = 0x19,
    local_invalidate = 0x1b,
};

struct ControlSegment {
    /// The value of `completion` that asks for one.
    static constexpr u8 signalled = 3;

    /// Written last.
    union {
        Flag<31> owner; ///< see owner_bit()
        Field<23, 8> blueflame_counter;
        Choice<SendOpcode, 4, 0> opcode;
    };
    union {
        Field<31, 8> blueflame_qpn;
        Flag<6> fence;    ///< wait for earlier reads and atomics
        Field<5, 0> size; ///< of the whole WQE, in wqe_size_unit
    };
    union {
        Flag<7> strong_order; ///< wait for everything earlier
        Field<3, 2> completion;
        Flag<1> solicited;
        Flag<0> force_loopback;

        // On a QP of Service::raw, whose data is a whole packet with room for its invariant CRC.
        Flag<17> raw_management_lane;
        Flag<16> raw_keep_source_lid; ///< else the card puts in the port's
        Field<15, 12> raw_static_rate;
        Field<11, 8> raw_service_level;
        Flag<4> raw_keep_crc;
    };
    union {
        Be32 immediate;
        Be32 key_to_invalidate;
        Field<31, 16> raw_remote_lid;
    };
};
static_assert(sizeof(ControlSegment) == 16);

struct AddressVector {
    union {
        Flag<31> force_loopback;
        Field<25, 24> port; ///< from one
        Field<23, 0> pd;
    };
    union {
        Flag<23> has_grh;
        Field<22, 16> path_bits;
        Field<15, 0> remote_lid;
    };
    union {
        Field<22, 16> gid_index;
        Field<11, 8> static_rate;
        Field<7, 0> hop_limit;
    };
    union {
        Field<31, 28> service_level;
        Field<27, 20> traffic_class;
        Field<19, 0> flow_label;
    };
    Gid remote_gid;
};
static_assert(sizeof(AddressVector) == 32);

struct DatagramSegment {
    AddressVector address;
    Field<23, 0> remote_qpn;
    union {
        Be32 q_key;
        Flag<31> use_own_q_key;
    };
    Reserved<8> reserved;
};
static_assert(sizeof(DatagramSegment) == 48);

struct RemoteSegment {
    Be64 address;
    Be32 rkey;
    Reserved<4> reserved;
};
static_assert(sizeof(RemoteSegment) == 16);

/// After a RemoteSegment. For masked_fetch_and_add, `compare` marks the top bit of each field.
struct AtomicSegment {
    Be64 swap_or_add;
    Be64 compare;
};
static_assert(sizeof(AtomicSegment) == 16);

/// After the AtomicSegment of a masked_compare_and_swap.
struct AtomicMaskSegment {
    Be64 swap_mask;
    Be64 compare_mask;
};
static_assert(sizeof(AtomicMaskSegment) == 16);

/// What a bind or a fast registration grants. A bind grants only the remote rights.
union Grant {
    Flag<31> atomic;
    Flag<30> remote_write;
    Flag<29> remote_read;
    Flag<28> local_write;
    Flag<27> local_read;
    Field<31, 27> rights; ///< all five, as in Mpt::rights
};

struct BindSegment {
    Grant grant;
    union {
        Flag<31> type_2;
        Flag<30> zero_based;
    };
    Be32 new_rkey;
    Be32 region_lkey;
    Be64 address;
    Be64 length;
};
static_assert(sizeof(BindSegment) == 32);

struct FastRegisterSegment {
    /// The list must not cross a page.
    static constexpr u32 max_pages = 511;
    static constexpr u32 list_alignment = 64;

    Grant grant;
    Be32 key;
    Be64 page_list; ///< bus address of an array of Mtt
    Be64 start;
    Be64 length;
    Be32 first_byte_offset;
    Be32 log_page_size;
    Reserved<8> reserved;
};
static_assert(sizeof(FastRegisterSegment) == 48);

struct InvalidateSegment {
    Reserved<8> reserved_00;
    Be32 key;
    Reserved<20> reserved_0c;
};
static_assert(sizeof(InvalidateSegment) == 32);

struct DataSegment {
    /// In a send WQE zero stands for 2 GiB, so an empty segment is an empty InlineSegment.
    Field<30, 0> byte_count;
    Be32 lkey;
    Be64 address;
};
static_assert(sizeof(DataSegment) == 16);

/// Its bytes follow it, and end at or before the next multiple of `boundary`. The next segment
/// starts at the next multiple of wqe_size_unit.
union InlineSegment {
    static constexpr u32 boundary = 64;

    Flag<31> is_inline;
    Field<9, 0> byte_count;
};
static_assert(sizeof(InlineSegment) == 4);

/// Starts a WQE of an SRQ, whose free WQEs form a list that begins at index zero.
struct SrqLinkSegment {
    Field<15, 0> next;
    Reserved<12> reserved;
};
static_assert(sizeof(SrqLinkSegment) == 16);

} // namespace cmxx::prm
