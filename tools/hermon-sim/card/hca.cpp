// SPDX-License-Identifier: GPL-2.0
#include "card/hca.hpp"

namespace cmxx::sim {
namespace {

/// The pages before it hold the doorbells of the event queues.
constexpr u32 first_queue_uar = (1U << limits::eqs.log_max) / prm::uar::eqs_per_page;

/// A GID's prefix may be the subnet's or the link-local one, so only its GUID is compared.
bool has_guid_of(const Port& port, const Gid& wanted)
{
    for (size_t index = 0; index < gid_table_size; ++index) {
        if (const std::optional<Gid> gid = port.gid(index); gid && gid->low == wanted.low)
            return true;
    }
    return false;
}

} // namespace

Hca::Hca(Board& board, const Icm& icm, const prm::HcaParameters& parameters)
    : board(board), parameters(parameters), protection(icm, parameters), groups(icm, parameters),
      eqs(icm, limits::eqs, parameters.eqs), cqs(icm, limits::cqs, parameters.cqs),
      srqs(icm, limits::srqs, parameters.srqs), qps(icm, limits::qps, parameters.qps)
{
    insist(parameters.version == parameters.current_version, Violation::format,
           "there is no version {} of the parameters", parameters.version);
    insist(!parameters.large_cqe && !parameters.large_eqe && !parameters.log_uar_page_size,
           Violation::format, "this card has 32-byte entries and 4 KiB doorbell pages");
    const unsigned log_reads = parameters.responder_resources.log_entries;
    insist(log_reads <= limits::log_reads, Violation::format, "2^{} reads for each QP", log_reads);

    using enum prm::ControlMptRange;
    const std::pair<IcmTable*, prm::ControlMptRange> ranges[] = {
        {&qps, qp}, {&srqs, srq}, {&cqs, cq}, {&eqs, eq}};
    for (const auto& [table, range] : ranges) {
        const u64 first = u64{number(range)} << prm::log_control_mpts_per_range;
        table->add_companion("control MPT",
                             parameters.control_mpts + first * limits::control_mpt_size,
                             limits::control_mpt_size);
    }
    qps.add_companion("auxiliary context", parameters.qp_auxiliaries, limits::qp_auxiliary_size);
    qps.add_companion("alternate path", parameters.qp_alternate_paths,
                      limits::qp_alternate_path_size);
    qps.add_companion("responder resource", parameters.responder_resources.address(),
                      limits::responder_resource_size << log_reads);
}

bool Hca::raise(const prm::Eqe& event)
{
    const std::optional<u32> eqn = eq_of_event_.at(number<prm::EventType>(event.type));
    EventQueue* queue = eqn ? eqs.find(*eqn) : nullptr;
    if (queue)
        queue->push(event);
    return queue;
}

void Hca::map_events(u64 types, u32 eqn, bool map)
{
    eqs.get(eqn);
    for (size_t type = 0; type < eq_of_event_.size(); ++type) {
        if (types >> type & 1)
            eq_of_event_[type] = map ? std::optional(eqn) : std::nullopt;
    }
}

void Hca::on_port_state(const Port& port)
{
    if (!one_of(port.state(), PortState::down, PortState::active))
        return;
    prm::Eqe event{};
    event.type = prm::EventType::port_change;
    event.port_change =
        port.state() == PortState::active ? prm::PortChange::active : prm::PortChange::down;
    event.port.number = port.number();
    raise(event);
}

void Hca::receive(Port& port, const Packet& packet)
{
    try {
        insist((packet.lrh.virtual_lane == management_lane) == (packet.bth.destination_qp == 0),
               Violation::address, "VL 15 is for QP0, which has no other");
        if (is_multicast(packet.lrh.destination))
            receive_multicast(port, packet);
        else
            receive_unicast(port, packet);
    } catch (const Refusal& refusal) {
        report(port, packet, refusal);
    }
}

void Hca::receive_unicast(Port& port, const Packet& packet)
{
    if (packet.grh)
        insist(has_guid_of(port, packet.grh->destination), Violation::address,
               "the port has no GUID {:#x}", packet.grh->destination.low);

    u32 qpn = packet.bth.destination_qp;
    insist(!special_qp_kind(qpn), Violation::address, "QP {:#x} is known as QP0 or QP1", qpn);
    if (qpn <= 1 && special_base_)
        qpn = prm::special_qpn(special_base_, qpn, port.number());

    // Packets in flight outlive a QP; that is nobody's fault.
    if (const QueuePair* qp = qps.find(qpn); qp && qp->number == qpn)
        qps.get(qpn)->receive(port, packet);
    else
        board.slot.counters.add("packets.no_qp");
}

void Hca::receive_multicast(Port& port, const Packet& packet)
{
    if (!packet.grh || !packet.has_deth() || packet.bth.destination_qp != multicast_qp)
        refuse(Violation::format, "multicast is for datagrams with a GRH to QP 0xffffff");

    for (const prm::GroupMember& member : groups.members_of(packet.grh->destination)) {
        const QueuePair* qp = qps.find(member.qpn);
        const bool is_sender = port.owns(packet.lrh.source) && packet.deth.source_qp == member.qpn;
        if (!qp || &qp->port() != &port || (is_sender && member.block_loopback))
            continue;
        try {
            qps.get(member.qpn)->receive(port, packet);
        } catch (const Refusal& refusal) {
            report(port, packet, refusal);
        }
    }
}

void Hca::report(const Port& port, const Packet& packet, const Refusal& refusal) const
{
    board.report(fmt::format("packet from LID {:#x} on port {}", packet.lrh.source, port.number()),
                 refusal);
}

void Hca::wait_for_link(u32 qpn)
{
    if (in_link_queue_.insert(qpn).second)
        link_queue_.push_back(qpn);
}

void Hca::on_link_ready()
{
    in_link_queue_.clear();
    for (const u32 qpn : std::exchange(link_queue_, {})) {
        if (QueuePair* qp = qps.find(qpn))
            qp->resume();
    }
}

QueuePair& Hca::active_qp(u32 number) const
{
    qps.locate(number);
    QueuePair* qp = qps.find(number);
    insist(qp, Violation::state, "QP {:#x} is in state RESET", number);
    return *qp;
}

void Hca::configure_special_qps(u32 base)
{
    insist(!base || (base % prm::special_qp_count == 0 && qps.is_for_driver(base)),
           Violation::bounds, "the special QPs cannot start at {:#x}", base);
    for (u32 i = 0; i < prm::special_qp_count; ++i)
        insist(!qps.contains(base + i) && !qps.contains(special_base_ + i),
               Verdict{Violation::order, prm::Status::resource_busy},
               "the special QPs are not all in reset");
    special_base_ = base;
}

std::optional<unsigned> Hca::special_qp_kind(u32 qpn) const
{
    const u32 kind = (qpn - special_base_) / prm::max_ports;
    return special_base_ && kind <= 1 ? std::optional(kind) : std::nullopt;
}

void Hca::check_uar(u32 page) const
{
    insist(page >= first_queue_uar && page < limits::uar_pages,
           Verdict{Violation::bounds, prm::Status::bad_parameter}, "UAR {:#x} is not for queues",
           page);
}

void Hca::check_doorbell_record(u64 address, u64 size) const
{
    insist(address % size == 0 && board.slot.memory.contains(address, size),
           Verdict{Violation::mapping, prm::Status::bad_parameter},
           "the doorbell record at {:#x} is misaligned or not RAM", address);
}

u64 Hca::host_order(u64 value) const
{
    const bool same = parameters.big_endian_host == (std::endian::native == std::endian::big);
    return same ? value : std::byteswap(value);
}

} // namespace cmxx::sim
