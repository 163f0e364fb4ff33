// SPDX-License-Identifier: GPL-2.0
#include "fabric/management.hpp"

#include <cstring>

namespace cmxx::sim {

std::optional<wire::Mad> mad_in(const Packet& packet)
{
    if (!packet.has_deth() || packet.bth.destination_qp > 1 ||
        packet.payload.size() != wire::mad_size)
        return {};
    wire::Mad mad;
    std::memcpy(&mad, packet.payload.data(), sizeof mad);
    return mad;
}

Packet packet_of(const wire::Mad& mad, Lid source, Lid destination)
{
    Packet packet;
    packet.lrh = {.destination = destination, .source = source};
    packet.bth.service = Service::ud;
    if (is_for_subnet_agent(mad)) {
        packet.lrh.virtual_lane = management_lane;
    } else {
        packet.bth.destination_qp = 1;
        packet.deth = {.qkey = general_services_qkey, .source_qp = 1};
    }
    const Bytes bytes = bytes_at(&mad, sizeof mad);
    packet.payload.assign(bytes.begin(), bytes.end());
    return packet;
}

} // namespace cmxx::sim
