// SPDX-License-Identifier: GPL-2.0
#include "card/packets.hpp"

#include "card/hca.hpp"

namespace cmxx::sim {
namespace {

using enum Operation;
using prm::SendOpcode;

constexpr size_t invariant_crc_size = 4;

/// The operations that carry a message.
struct Carriers {
    SendOpcode opcode;
    Action action;
    Operation first, middle, last, only;
};

constexpr Carriers carriers[] = {
    {SendOpcode::send, Action::send, send_first, send_middle, send_last, send_only},
    {SendOpcode::send_with_immediate, Action::send, send_first, send_middle, send_last_immediate,
     send_only_immediate},
    {SendOpcode::send_with_invalidate, Action::send, send_first, send_middle, send_last_invalidate,
     send_only_invalidate},
    {SendOpcode::write, Action::write, write_first, write_middle, write_last, write_only},
    {SendOpcode::write_with_immediate, Action::write, write_first, write_middle,
     write_last_immediate, write_only_immediate},
    {SendOpcode::read, Action::read, read_request, read_request, read_request, read_request},
    {SendOpcode::compare_and_swap, Action::atomic, compare_swap, compare_swap, compare_swap,
     compare_swap},
    {SendOpcode::fetch_and_add, Action::atomic, fetch_add, fetch_add, fetch_add, fetch_add},
};

Operation operation_for(SendOpcode opcode, bool first, bool last)
{
    for (const Carriers& row : carriers) {
        if (row.opcode == opcode)
            return first ? (last ? row.only : row.first) : (last ? row.last : row.middle);
    }
    refuse(Violation::format, "opcode {:#x} sends no packet", opcode);
}

Lid source_lid(const Port& port, u32 path_bits)
{
    return port.lid() | (path_bits & ((1U << port.settings.lmc) - 1));
}

/// `route` is a prm::Path or a prm::AddressVector.
Packet routed_packet(const QueuePair& qp, const auto& route)
{
    const Port& port = qp.port();
    const u8 level = route.service_level;
    Packet packet;
    packet.lrh = {
        .virtual_lane =
            static_cast<u8>(port.settings.lane_of_level[level / 2] >> (level % 2 ? 0 : 4) & 0xf),
        .service_level = level,
        .destination = static_cast<Lid>(route.remote_lid),
        .source = source_lid(port, route.path_bits),
    };
    if (route.has_grh) {
        const std::optional<Gid> gid = port.gid(route.gid_index);
        if (!gid)
            refuse(Violation::address, "the port has no GID {}", route.gid_index);
        packet.grh = {route.traffic_class, route.flow_label, route.hop_limit, *gid,
                      route.remote_gid};
    }
    packet.bth.service = qp.wire_service();
    packet.bth.migrated = qp.context.migration == prm::MigrationState::migrated;
    packet.bth.pkey = qp.p_key();
    return packet;
}

Packet datagram(const QueuePair& qp, const prm::DatagramSegment& segment)
{
    const prm::AddressVector& address = segment.address;
    insist(address.pd == qp.context.pd, Violation::domain,
           "the address handle is in PD {:#x}, not {:#x}", address.pd, qp.context.pd);
    insist(!qp.hca.parameters.check_address_port || address.port == qp.port().number(),
           Violation::address, "the address handle is for port {}", address.port);

    Packet packet = routed_packet(qp, address);
    packet.bth.destination_qp = segment.remote_qpn;
    packet.deth = {segment.use_own_q_key ? qp.context.q_key : segment.q_key, qp.number};
    return packet;
}

Packet raw_packet(const QueuePair& qp, const SendRequest& request)
{
    std::vector<u8> bytes(max(request.data.length(), invariant_crc_size) - invariant_crc_size);
    request.data.read(0, bytes);
    std::optional<Packet> packet = parse(bytes);
    if (!packet)
        refuse(Violation::format, "{} bytes of a raw WQE are no packet", bytes.size());

    if (!request.control.raw_keep_source_lid)
        packet->lrh.source = source_lid(qp.port(), packet->lrh.source);
    if (request.control.raw_management_lane)
        packet->lrh.virtual_lane = management_lane;
    return std::move(*packet);
}

} // namespace

std::optional<Position> position_of_request(Operation operation)
{
    for (const Carriers& row : carriers) {
        if (one_of(operation, row.first, row.middle, row.last, row.only))
            return Position{row.action, one_of(operation, row.first, row.only),
                            one_of(operation, row.last, row.only)};
    }
    return {};
}

u32 packets_for(u64 length, u32 mtu)
{
    return max((length + mtu - 1) / mtu, 1);
}

Packet packet_to_peer(const QueuePair& qp, Operation operation, u32 psn)
{
    Packet packet = routed_packet(qp, qp.context.path);
    packet.bth.destination_qp = qp.context.remote_qpn;
    packet.bth.operation = operation;
    packet.bth.psn = psn & prm::mask24;
    return packet;
}

Packet request_packet(const QueuePair& qp, const SendRequest& request, u32 index, u32 psn)
{
    if (qp.service() == prm::Service::raw)
        return raw_packet(qp, request);

    const u64 offset = u64{index} * qp.mtu();
    const u32 left = request.data.length() - offset;
    const bool last = left <= qp.mtu();
    const Operation operation = operation_for(request.opcode(), index == 0, last);

    Packet packet = qp.service() == prm::Service::ud ? datagram(qp, request.datagram)
                                                     : packet_to_peer(qp, operation, psn);
    packet.bth.operation = operation;
    packet.bth.psn = psn & prm::mask24;
    packet.bth.solicited = last && request.control.solicited;

    const prm::RemoteSegment& remote = request.remote;
    if (packet.has_reth())
        packet.reth = {remote.address + offset, remote.rkey, left};
    if (packet.has_atomic())
        packet.atomic = {remote.address, remote.rkey, request.atomic.swap_or_add,
                         request.atomic.compare};
    if (packet.has_immediate())
        packet.immediate = request.control.immediate;
    if (packet.has_invalidate())
        packet.invalidate_key = request.control.key_to_invalidate;
    if (one_of(request.action, Action::send, Action::write)) {
        packet.payload.resize(min(left, qp.mtu()));
        request.data.read(offset, packet.payload);
    }
    return packet;
}

} // namespace cmxx::sim
