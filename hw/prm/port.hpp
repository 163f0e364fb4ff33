// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/gid.hpp"
#include "hw/prm/layout.hpp"

/// The mailboxes for ports, management datagrams and multicast groups.
namespace cmxx::prm {

inline constexpr unsigned max_ports = 2;

/// MTUs are numbered as in the InfiniBand specification: 1 for 256 bytes to 5 for 4096.
constexpr u32 mtu_bytes(unsigned code)
{
    return 128U << code;
}

inline constexpr unsigned largest_mtu = 5;
inline constexpr unsigned most_virtual_lanes = 8;

struct PortCapabilities {
    union {
        Flag<31> link_up;
        Flag<25> ethernet;
        Flag<24> infiniband;
        Field<19, 16> mtu;
    };
    union {
        Field<11, 8> widths;
        Field<7, 4> log_gids;
        Field<3, 0> log_p_keys;
    };
    union {
        Field<15, 12> log_vlans;
        Field<11, 8> log_macs;
        Field<3, 0> virtual_lanes;
    };
    Reserved<0xf4> reserved;
};
static_assert(sizeof(PortCapabilities) == 0x100);

struct PortSettings {
    union {
        Flag<22> set_mtu;
        Flag<21> set_virtual_lanes;
        Field<15, 12> mtu;
        Field<7, 4> virtual_lanes;
        Flag<0> reset_q_key_violations;
    };
    Be32 capability_mask; ///< as in PortInfo; always applied
    Reserved<0xf8> reserved;
};
static_assert(sizeof(PortSettings) == 0x100);

using NodeDescription = std::array<u8, 64>;
using MadBytes = std::array<u8, 256>;

struct MadRequest {
    MadBytes mad;
    // The rest counts with modifier::mad_with_source.
    Field<23, 0> qpn;
    Reserved<4> reserved_104;
    Field<23, 0> source_qpn;
    union {
        Field<31, 28> service_level;
        Flag<23> has_grh;
        Field<22, 16> path_bits;
    };
    Field<15, 0> p_key_index;
    Reserved<0x2c> reserved_114;
    std::array<u8, 40> grh;
    Reserved<0x98> reserved_168;
};
static_assert(sizeof(MadRequest) == 0x200);

/// QP0 of each port, then QP1 of each, then four numbers that stay unused.
inline constexpr u32 special_qp_count = 8;

/// `qp` is 0 or 1, and ports count from 1.
constexpr u32 special_qpn(u32 base, unsigned qp, unsigned port)
{
    return base + qp * max_ports + port - 1;
}

/// An entry of the multicast hash table. Members fill the rest of it.
struct GroupHeader {
    Field<31, 6> next; ///< index of the next entry with this hash, or zero
    union {
        Field<31, 30> protocol; ///< zero for InfiniBand
        Field<23, 0> members;
    };
    Reserved<8> reserved;
    Gid gid;
};
static_assert(sizeof(GroupHeader) == 32);

union GroupMember {
    Flag<30> block_loopback; ///< it does not receive what it sent itself
    Field<23, 0> qpn;
};

} // namespace cmxx::prm
