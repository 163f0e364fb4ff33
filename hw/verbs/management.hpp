// SPDX-License-Identifier: GPL-2.0
/// What the driver reads and writes of InfiniBand's own formats.
#pragma once

#include "base/gid.hpp"
#include "hw/prm/port.hpp"
#include "hw/prm/subnet.hpp"

namespace cmxx::hermon::verbs {

inline constexpr u16 permissive_lid = 0xffff;
inline constexpr u8 management_lane = 15;

/// IBA 7.7.
struct LocalRouteHeader {
    static constexpr u8 transport_follows = 2;
    static constexpr u8 global_route_follows = 3;

    union {
        prm::Field<31, 28> virtual_lane;
        prm::Field<23, 20> service_level;
        prm::Field<17, 16> next_header;
        prm::Field<15, 0> destination;
    };
    union {
        prm::Field<26, 16> packet_words;
        prm::Field<15, 0> source;
    };
};
static_assert(sizeof(LocalRouteHeader) == 8);

/// IBA 8.3.
struct GlobalRouteHeader {
    static constexpr u8 current_version = 6;
    static constexpr u8 transport_follows = 0x1b;

    union {
        prm::Field<31, 28> version;
        prm::Field<27, 20> traffic_class;
        prm::Field<19, 0> flow_label;
    };
    Be16 payload_bytes;
    u8 next_header;
    u8 hop_limit;
    Gid source;
    Gid destination;
};
static_assert(sizeof(GlobalRouteHeader) == 40);

/// The base and datagram transport headers. IBA 9.2 and 9.3.2.
struct DatagramHeader {
    static constexpr u8 send_only = 0x64;

    union {
        prm::Field<31, 24> opcode;
        prm::Flag<23> solicited;
        prm::Field<21, 20> padding;
        prm::Field<15, 0> p_key;
    };
    prm::Field<23, 0> destination_qpn;
    prm::Field<23, 0> psn;
    Be32 q_key;
    prm::Field<23, 0> source_qpn;
};
static_assert(sizeof(DatagramHeader) == 20);

inline constexpr u32 invariant_crc_bytes = 4;

enum class MadClass : u8 {
    subnet = 0x01,
    performance = 0x04,
    vendor_9 = 0x09,
    vendor_10 = 0x0a,
    congestion = 0x21,
    subnet_directed = 0x81,
};

enum class MadMethod : u8 { get = 0x01, set = 0x02, trap = 0x05, trap_repress = 0x07 };

using prm::NodeInfo;
using prm::PortInfo;
using prm::SubnetAttribute;

/// A subnet management packet, whose header is that of every MAD. IBA 13.4.3 and 14.2.1.
struct Smp {
    using Data = std::array<u8, 64>;

    bool is_subnet_management() const
    {
        return one_of(management_class, MadClass::subnet, MadClass::subnet_directed);
    }

    u8 base_version;
    MadClass management_class;
    u8 class_version;
    MadMethod method;
    union {
        prm::Flag<31> returning; ///< on a directed route
        prm::Field<30, 16> status;
    };
    Be64 transaction;
    prm::Choice<SubnetAttribute, 31, 16> attribute;
    Be32 modifier;
    prm::Reserved<40> keys_and_route;
    Data data;
    prm::Reserved<128> paths;
};
static_assert(sizeof(Smp) == sizeof(prm::MadBytes));

template <class Attribute> Attribute attribute_in(const Smp::Data& data)
{
    static_assert(sizeof(Attribute) <= sizeof(data));
    Attribute attribute{};
    __builtin_memcpy(static_cast<void*>(&attribute), data.data(), sizeof(attribute));
    return attribute;
}

/// IBA 14.2.5.8.
struct LaneMapping {
    Be64 lanes; ///< four bits for each service level, the first on top
};

using GuidBlock = std::array<Be64, 8>;
using PKeyBlock = std::array<Be16, 32>;

} // namespace cmxx::hermon::verbs
