// SPDX-License-Identifier: GPL-2.0
#include "fabric/traffic.hpp"

#include "fabric/management.hpp"

#include <fmt/core.h>

namespace cmxx::sim {
namespace {

/// IBA 15.2.5.
std::string_view name_of_sa_attribute(u16 attribute)
{
    static const std::map<u16, std::string_view> names = {
        {0x01, "ClassPortInfo"},  {0x03, "InformInfo"},     {0x11, "NodeRecord"},
        {0x12, "PortInfoRecord"}, {0x30, "GUIDInfoRecord"}, {0x31, "ServiceRecord"},
        {0x35, "PathRecord"},     {0x38, "MCMemberRecord"}, {0x3a, "MultiPathRecord"},
    };
    const auto found = names.find(attribute);
    return found == names.end() ? "other" : found->second;
}

/// Not an answer, a report, or the acknowledgement of a long answer's segment. IBA 13.6.2.
bool is_query(const wire::Mad& mad)
{
    constexpr u8 rmpp_data = 1;
    const u8 rmpp_type = mad.payload[1];
    const bool rmpp_active = mad.payload[2] & 1;
    return !(mad.header.method & response_bit) && method_of(mad) != Method::report &&
           (!rmpp_active || rmpp_type == rmpp_data);
}

} // namespace

Traffic traffic_of(const Packet& packet)
{
    if (packet.bth.service != Service::ud)
        return packet.bth.service == Service::rc ? Traffic::rc : Traffic::uc;
    const auto mad = mad_in(packet);
    if (!mad)
        return Traffic::ud;
    if (is_for_subnet_agent(*mad))
        return Traffic::smp;
    if (class_of(*mad) == MadClass::administration)
        return Traffic::sa;
    return class_of(*mad) == MadClass::connection ? Traffic::cm : Traffic::mad;
}

void count(const Packet& packet, Counters& counters)
{
    counters.add(fmt::format("packets.{}", traffic_names[number(traffic_of(packet))]));
    const auto mad = mad_in(packet);
    if (mad && class_of(*mad) == MadClass::administration && is_query(*mad))
        counters.add(fmt::format("sa_queries.{}", name_of_sa_attribute(mad->header.attribute_id)));
}

} // namespace cmxx::sim
