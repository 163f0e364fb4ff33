// SPDX-License-Identifier: GPL-2.0
/// Management datagrams, as far as agents and switches need to know them. IBA 13.4 and 14.2.
#pragma once

#include "fabric/packet.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::sim {

enum class MadClass : u8 {
    subnet = 0x01,
    administration = 0x03,
    performance = 0x04,
    connection = wire::cm_class,
    directed_subnet = 0x81,
};

enum class Method : u8 {
    get = 0x01,
    set = 0x02,
    trap = 0x05,
    report = 0x06,
    trap_repress = 0x07,
    get_response = 0x81,
};

enum class MadStatus : u16 {
    ok = 0,
    bad_version = 1 << 2,
    bad_attribute = 3 << 2,
    bad_value = 7 << 2,
};

inline constexpr u8 response_bit = 0x80;
inline constexpr u8 agent_class_version = 1;
inline constexpr u32 general_services_qkey = 0x8001'0000;

inline MadClass class_of(const wire::Mad& mad)
{
    return static_cast<MadClass>(mad.header.management_class);
}

inline bool is_for_subnet_agent(const wire::Mad& mad)
{
    return one_of(class_of(mad), MadClass::subnet, MadClass::directed_subnet);
}

inline Method method_of(const wire::Mad& mad)
{
    return static_cast<Method>(mad.header.method);
}

/// The payload of a subnet management packet. Performance MADs have their data in the same place.
struct Smp {
    static constexpr u16 returning = 0x8000; // In a directed route's status.

    static Smp& of(wire::Mad& mad) { return reinterpret_cast<Smp&>(mad.payload); }

    template <class Attribute> Attribute& as()
    {
        static_assert(sizeof(Attribute) <= sizeof data && alignof(Attribute) == 1);
        return reinterpret_cast<Attribute&>(data);
    }

    Be64 mkey;
    Be16 directed_source;
    Be16 directed_destination;
    std::array<u8, 28> reserved;
    std::array<u8, 64> data;
    std::array<u8, 64> initial_path;
    std::array<u8, 64> return_path;
};
static_assert(sizeof(Smp) == wire::mad_payload_size);

/// What a datagram for QP 0 or QP 1 holds.
std::optional<wire::Mad> mad_in(const Packet& packet);
/// A datagram from QP 0 to QP 0 if the class is for subnet management, else from QP 1 to QP 1.
Packet packet_of(const wire::Mad& mad, Lid source, Lid destination);

} // namespace cmxx::sim
