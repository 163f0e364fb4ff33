// SPDX-License-Identifier: GPL-2.0
#include "card/queue_pair.hpp"

#include "card/hca.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::sim {
namespace {

using prm::QpState;
using prm::Syndrome;

constexpr u16 full_member = 0x8000;

/// The receive fields of a context mean nothing without a ring; Linux leaves rubbish in them.
bool has_receive_ring(const prm::QpContext& context)
{
    return !context.has_srq && context.doorbell_record;
}

WqeRing ring_of(const Hca& hca, const prm::QpContext& context, bool send)
{
    const bool receive_first =
        has_receive_ring(context) && context.log_receive_stride > context.log_send_stride;
    u64 start = context.page_offset_over_64 * 64ULL;
    if (send && receive_first)
        start += u64{prm::wqe_size_unit} << (context.log_receive_stride + context.log_receive_wqes);
    if (!send && !receive_first)
        start += u64{prm::wqe_size_unit} << (context.log_send_stride + context.log_send_wqes);

    const Buffer buffer = hca.protection.open_queue(context.pages, start);
    if (send)
        return {buffer, context.log_send_wqes, context.log_send_stride};
    return {buffer, context.log_receive_wqes, context.log_receive_stride};
}

std::optional<ReceiveQueue> own_receive_queue(Hca& hca, const prm::QpContext& context)
{
    if (!has_receive_ring(context))
        return {};
    return ReceiveQueue(hca, ring_of(hca, context, false), context.doorbell_record);
}

/// IBA 10.9.3.
bool p_keys_match(u16 one, u16 other)
{
    const u16 partition = one & ~full_member;
    return partition && partition == (other & ~full_member) && (one | other) & full_member;
}

void count(prm::Diagnostics& counts, bool is_send, Syndrome syndrome)
{
    const auto side =
        is_send ? &prm::Diagnostics::Pair::requester : &prm::Diagnostics::Pair::responder;
    const std::pair<Syndrome, Be32*> counters[] = {
        {Syndrome::local_length, &(counts.local_length.*side)},
        {Syndrome::local_operation, &(counts.local_operation.*side)},
        {Syndrome::local_protection, &(counts.local_protection.*side)},
        {Syndrome::flushed, &(counts.flushed.*side)},
        {Syndrome::window_bind, &counts.window_bind},
        {Syndrome::bad_response, &counts.bad_response},
        {Syndrome::remote_invalid_request, &counts.invalid_requests_sent},
        {Syndrome::remote_access, &counts.access_errors_sent},
        {Syndrome::remote_operation, &counts.remote_operation},
        {Syndrome::retries_exceeded, &counts.retries_exceeded},
        {Syndrome::rnr_retries_exceeded, &counts.rnr_retries_exceeded},
    };
    for (const auto& [counted, counter] : counters) {
        if (counted == syndrome)
            increment(*counter);
    }
}

} // namespace

std::string_view name_of(QpState state)
{
    static constexpr std::array names{"RESET", "INIT", "RTR", "RTS",
                                      "SQE",   "SQD",  "ERR", "SQD (draining)"};
    return names.at(number(state));
}

Syndrome local_syndrome(const Refusal& refusal)
{
    if (refusal.violation == Violation::length)
        return Syndrome::local_length;
    if (one_of(refusal.violation, Violation::format, Violation::ownership, Violation::address))
        return Syndrome::local_operation;
    return Syndrome::local_protection;
}

QueuePair::QueuePair(Hca& hca, u32 number, const prm::QpContext& wanted)
    : hca(hca), number(number), context(wanted), requester(*this, ring_of(hca, wanted, true)),
      responder(*this, own_receive_queue(hca, wanted),
                wanted.has_srq ? hca.srqs.get(wanted.srqn) : nullptr),
      send_cq_(hca.cqs.get(wanted.send_cqn)), receive_cq_(hca.cqs.get(wanted.receive_cqn)),
      broken_cq_(scheduler(), [this] { on_broken_cq(); })
{
    using enum prm::Service;
    insist(one_of(service(), rc, uc, ud, raw), Violation::format, "service {} is not modelled",
           service());
    insist((service() == raw) == hca.special_qp_kind(number).has_value(), Violation::format,
           "the raw service is for QP0 and QP1, which have no other");
    hca.check_uar(context.uar);
    context.state = QpState::init;
    context.qpn = number;
}

Scheduler& QueuePair::scheduler() const
{
    return hca.board.slot.scheduler;
}

Port& QueuePair::port() const
{
    const u32 index =
        service() == prm::Service::raw ? number % prm::max_ports : u32{context.path.port_index};
    return hca.board.adapter.port(index + 1);
}

Service QueuePair::wire_service() const
{
    return service() == prm::Service::raw ? Service::ud : static_cast<Service>(service());
}

bool QueuePair::is_sending() const
{
    return one_of(state(), QpState::ready_to_send, QpState::send_draining);
}

prm::QpContext QueuePair::query() const
{
    prm::QpContext now = context;
    requester.describe(now);
    responder.describe(now);
    return now;
}

void QueuePair::ring_doorbell(u32 uar)
{
    insist(uar == context.uar, Violation::ownership, "QP {:#x} belongs to UAR {:#x}", number,
           context.uar);
    requester.ring_doorbell();
}

bool QueuePair::link_has_room()
{
    if (!port().congested())
        return true;
    hca.wait_for_link(number);
    return false;
}

void QueuePair::resume()
{
    requester.resume();
    responder.replies.resume();
}

u8 QueuePair::match_partition(Port& port, const Packet& packet) const
{
    const auto& table = port.settings.pkeys;
    const u16 offered = packet.bth.pkey;
    if (service() != prm::Service::raw) {
        if (p_keys_match(offered, p_key()))
            return context.path.p_key_index;
    } else {
        // QP1 is in every partition of its port.
        for (size_t index = 0; index < table.size(); ++index) {
            if (p_keys_match(offered, table[index]))
                return index;
        }
    }
    ++port.counters.pkey_violations;
    refuse(Violation::key, "P_Key {:#x} does not admit it to QP {:#x}", offered, number);
}

void QueuePair::receive_datagram(Port& port, const Packet& packet)
{
    // No driver restarts a special QP that has failed, so a stranger must not be able to fail it.
    insist(service() != prm::Service::raw || packet.payload.size() <= wire::mad_size,
           Violation::length, "{} bytes are too many for a MAD", packet.payload.size());
    u8 p_key_index = 0;
    if (hca.special_qp_kind(number) != 0) {
        p_key_index = match_partition(port, packet);
        if (packet.deth.qkey != context.q_key) {
            ++port.counters.qkey_violations;
            refuse(Violation::key, "Q_Key {:#x} is not that of QP {:#x}", packet.deth.qkey, number);
        }
    }
    responder.receive_datagram(packet, p_key_index);
}

void QueuePair::receive(Port& port, const Packet& packet)
{
    // Packets in flight outlive a connection; that is nobody's fault.
    if (state() == QpState::error)
        return;
    insist(state() != QpState::init, Violation::state, "QP {:#x} cannot receive in state INIT",
           number);
    insist(&port == &this->port(), Violation::address, "QP {:#x} is on the other port", number);
    insist(packet.bth.service == wire_service(), Violation::format, "QP {:#x} is not of service {}",
           number, packet.bth.service);
    if (!is_connected()) {
        receive_datagram(port, packet);
        return;
    }

    match_partition(port, packet);
    insist(packet.lrh.source == context.path.remote_lid, Violation::address,
           "QP {:#x} is connected to LID {:#x}", number, context.path.remote_lid);
    const std::optional<Position> position = position_of_request(packet.bth.operation);
    if (!position) {
        if (is_sending())
            requester.receive(packet);
        return;
    }
    if (state() == QpState::ready_to_receive && !std::exchange(established_, true))
        raise(prm::EventType::communication_established);
    responder.receive(packet, *position);
}

void QueuePair::complete(prm::Cqe completion, bool solicited)
{
    CompletionQueue& queue = completion.is_send ? *send_cq_ : *receive_cq_;
    completion.qpn = number;
    queue.push(completion, solicited);
    // Later, since the caller is in the middle of something.
    if (queue.is_broken())
        broken_cq_.start();
}

void QueuePair::on_broken_cq()
{
    if (state() == QpState::error)
        return;
    raise(prm::EventType::qp_catastrophic);
    enter_error();
}

void QueuePair::complete_in_error(bool is_send, u16 wqe, Syndrome syndrome)
{
    count(hca.diagnostics, is_send, syndrome);
    prm::Cqe completion{};
    completion.is_send = is_send;
    completion.special = prm::SpecialCompletion::error;
    completion.syndrome = syndrome;
    completion.wqe_counter = wqe;
    complete(completion, true);
}

void QueuePair::on_send_error()
{
    if (service() == prm::Service::rc) {
        enter_error();
        return;
    }
    context.state = QpState::send_error;
    requester.flush();
}

void QueuePair::on_send_queue_idle()
{
    if (state() != QpState::send_draining)
        return;
    context.state = QpState::send_drained;
    if (report_drained_)
        raise(prm::EventType::send_queue_drained);
}

void QueuePair::enter_error()
{
    const bool is_new = state() != QpState::error;
    context.state = QpState::error;
    requester.flush();
    responder.flush();
    if (is_new && context.has_srq) {
        receive_cq_->settle();
        raise(prm::EventType::last_wqe_reached);
    }
}

void QueuePair::settle()
{
    send_cq_->settle();
    receive_cq_->settle();
}

void QueuePair::raise(prm::EventType type)
{
    hca.raise(queue_event(type, number));
}

void QueuePair::report(const Refusal& refusal) const
{
    hca.board.report(fmt::format("QP {:#x}", number), refusal);
}

} // namespace cmxx::sim
