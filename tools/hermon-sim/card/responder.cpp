// SPDX-License-Identifier: GPL-2.0
#include "card/responder.hpp"

#include "card/hca.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

using namespace std::chrono_literals;
using prm::ReceiveOpcode;
using prm::Syndrome;

/// Posting a receive tells the card nothing, so a QP in error has to keep looking.
constexpr Duration shortest_flush_interval = 100us;
constexpr Duration longest_flush_interval = 200ms;

KeyedRange range_of(const Reth& header)
{
    return {header.rkey, header.address, header.length};
}

} // namespace

Responder::Responder(QueuePair& qp, std::optional<ReceiveQueue> own,
                     std::shared_ptr<SharedReceiveQueue> shared)
    : replies(qp), qp_(qp), own_(std::move(own)), shared_(std::move(shared)),
      flush_(qp.scheduler(), [this] { flush_posted(); })
{
}

void Responder::describe(prm::QpContext& context) const
{
    context.next_receive_psn = expected_;
    context.receive_sequence = messages_done_;
    context.receive_counter = own_ ? own_->consumed() : 0;
}

void Responder::receive(const Packet& request, const Position& position)
{
    if (!is_in_sequence(request, position))
        return;
    try {
        step_ = Step::validate;
        validate(request, position);
        execute(request, position);
    } catch (const Refusal& refusal) {
        reject_step(request.bth.psn, refusal);
    }
}

bool Responder::is_in_sequence(const Packet& request, const Position& position)
{
    const u32 psn = request.bth.psn;
    if (qp_.service() == prm::Service::uc) {
        // A gap loses the message. The next one starts afresh, in the same receive WQE.
        if (position.first || psn != expected_)
            message_.reset();
        expected_ = psn;
        return position.first || message_;
    }

    if (psn == expected_) {
        nak_sent_ = false;
        return true;
    }
    if (precedes(psn, expected_)) {
        repeat(request, position);
    } else if (!std::exchange(nak_sent_, true)) {
        increment(qp_.hca.diagnostics.out_of_sequence.responder);
        replies.add({expected_, {Aeth::Kind::nak, Aeth::sequence_error, acknowledgement().msn}});
    }
    return false;
}

void Responder::repeat(const Packet& request, const Position& position)
{
    const u32 psn = request.bth.psn;
    increment(qp_.hca.diagnostics.duplicate_requests);
    if (position.action == Action::read) {
        if (qp_.context.allow_read)
            replies.add({psn, acknowledgement(), range_of(request.reth), {}, true});
    } else if (position.action == Action::atomic) {
        const auto saved = std::ranges::find(atomics_, psn, &AtomicResult::psn);
        if (saved != atomics_.end())
            replies.add({psn, acknowledgement(), {}, saved->original_value, true});
    } else if (request.bth.ack_request) {
        replies.add({psn, acknowledgement()});
    }
}

void Responder::validate(const Packet& request, const Position& position) const
{
    const Action action = position.action;
    insist(position.first ? !message_ : message_ && message_->action == action, Violation::order,
           "operation {:#x} is out of turn", request.bth.operation);

    const size_t size = request.payload.size();
    insist(position.last ? size <= qp_.mtu() : size == qp_.mtu(), Violation::length,
           "a packet of {} bytes on a path with an MTU of {}", size, qp_.mtu());

    const prm::QpContext& context = qp_.context;
    insist(action != Action::write || context.allow_write, Violation::access,
           "this QP does not allow remote writes");
    insist(action != Action::read || context.allow_read, Violation::access,
           "this QP does not allow remote reads");
    insist(action != Action::atomic || context.allow_atomic, Violation::access,
           "this QP does not allow atomics");
    insist(request.reth.length <= 1U << limits::log_message, Violation::length,
           "a message of {} bytes", request.reth.length);
    if (one_of(action, Action::read, Action::atomic))
        insist(replies.resources_in_use() < 1U << context.log_responder_reads, Violation::overrun,
               "the peer has more than {} reads outstanding", 1U << context.log_responder_reads);
}

void Responder::execute(const Packet& request, const Position& position)
{
    if (position.action == Action::read) {
        start_read(request);
        return;
    }
    if (position.action == Action::atomic) {
        run_atomic(request);
        return;
    }

    const bool reliable = qp_.service() == prm::Service::rc;
    if ((position.action == Action::send || request.has_immediate()) && !claim_wqe()) {
        increment(qp_.hca.diagnostics.receiver_not_ready.responder);
        nak_sent_ = true;
        if (reliable)
            replies.add(
                {expected_, {Aeth::Kind::rnr_nak, qp_.context.rnr_timer, acknowledgement().msn}});
        else
            message_.reset();
        return;
    }

    if (!message_)
        message_ = Message{position.action, range_of(request.reth)};
    take_payload(request, position, *message_);
    expected_ = (expected_ + 1) & prm::mask24;
    if (position.last) {
        message_.reset();
        ++messages_done_;
    }
    if (reliable && request.bth.ack_request)
        replies.add({request.bth.psn, acknowledgement()});
}

void Responder::take_payload(const Packet& request, const Position& position, Message& message)
{
    Protection& protection = qp_.hca.protection;
    const u64 offset = message.received;
    message.received += request.payload.size();

    if (position.action == Action::write) {
        const KeyedRange& target = message.target;
        step_ = Step::validate;
        insist(position.last ? message.received == target.length : message.received < target.length,
               Violation::length, "a write of {} bytes brought {}", target.length,
               message.received);
        step_ = Step::reach_target;
        if (target.length)
            protection.open(qp_.accessor(), target, prm::right::remote_write)
                .write(offset, request.payload);
    } else if (claimed_) {
        step_ = Step::scatter;
        claimed_->data.write(offset, request.payload);
    }

    prm::Cqe completion{};
    completion.receive_opcode = ReceiveOpcode::send;
    if (request.has_invalidate()) {
        step_ = Step::invalidate;
        protection.invalidate(qp_.accessor(), request.invalidate_key, true);
        completion.receive_opcode = ReceiveOpcode::send_with_invalidate;
        completion.invalidated_key = request.invalidate_key;
    }
    if (position.action == Action::write)
        completion.receive_opcode = ReceiveOpcode::write_with_immediate;
    if (position.last && (position.action == Action::send || request.has_immediate()))
        complete(request, completion, message.received);
}

void Responder::start_read(const Packet& request)
{
    const KeyedRange source = range_of(request.reth);
    step_ = Step::reach_target;
    if (source.length)
        qp_.hca.protection.open(qp_.accessor(), source, prm::right::remote_read);

    expected_ = (expected_ + packets_for(source.length, qp_.mtu())) & prm::mask24;
    ++messages_done_;
    replies.add({request.bth.psn, acknowledgement(), source});
}

void Responder::run_atomic(const Packet& request)
{
    const AtomicEth& operation = request.atomic;
    insist(operation.address % sizeof(u64) == 0, Violation::format,
           "the atomic operation at {:#x} is misaligned", operation.address);
    step_ = Step::reach_target;
    const Buffer target = qp_.hca.protection.open(
        qp_.accessor(), {operation.rkey, operation.address, sizeof(u64)}, prm::right::atomic);

    const u64 original = qp_.hca.host_order(target.load<u64>(0));
    if (request.bth.operation == Operation::fetch_add)
        target.store(0, qp_.hca.host_order(original + operation.swap_or_add));
    else if (original == operation.compare)
        target.store(0, qp_.hca.host_order(operation.swap_or_add));

    // Newest first, since an old entry's PSN comes round again.
    atomics_.insert(atomics_.begin(), {expected_, original});
    atomics_.resize(min(atomics_.size(), 1U << qp_.context.log_responder_reads));
    expected_ = (expected_ + 1) & prm::mask24;
    ++messages_done_;
    replies.add({request.bth.psn, acknowledgement(), {}, original});
}

void Responder::receive_datagram(const Packet& packet, u8 p_key_index)
{
    try {
        if (!claim_wqe()) {
            increment(qp_.hca.diagnostics.datagrams_dropped);
            qp_.hca.board.slot.counters.add("datagrams.unreceived");
            return;
        }
        step_ = Step::scatter;
        if (claimed_) {
            claimed_->data.write(grh_size, packet.payload);
            if (packet.grh)
                claimed_->data.write(0, grh_bytes(packet));
        }
    } catch (const Refusal& refusal) {
        reject_step(packet.bth.psn, refusal);
        return;
    }

    prm::Cqe completion{};
    completion.receive_opcode = ReceiveOpcode::send;
    completion.p_key_index = p_key_index;
    completion.has_grh = packet.grh.has_value();
    complete(packet, completion, grh_size + packet.payload.size());
}

bool Responder::claim_wqe()
{
    step_ = Step::fetch_wqe;
    if (!claimed_ && shared_)
        claimed_ = shared_->take_for(qp_.accessor());
    else if (!claimed_ && own_)
        claimed_ = own_->take(qp_.accessor());
    return claimed_.has_value();
}

void Responder::complete(const Packet& last, prm::Cqe completion, u64 length)
{
    if (!claimed_)
        return;
    if (last.has_immediate()) {
        completion.immediate = last.immediate;
        if (completion.receive_opcode == ReceiveOpcode::send)
            completion.receive_opcode = ReceiveOpcode::send_with_immediate;
    }
    completion.source_qpn = last.has_deth() ? last.deth.source_qp : u32{qp_.context.remote_qpn};
    completion.path_bits = last.lrh.destination & ((1U << qp_.port().settings.lmc) - 1);
    completion.service_level = last.lrh.service_level;
    completion.source_lid = last.lrh.source;
    completion.byte_count = length;
    completion.wqe_counter = claimed_->index;
    claimed_.reset();
    qp_.complete(completion, last.bth.solicited);
}

void Responder::reject_step(u32 psn, const Refusal& refusal)
{
    const bool too_long = refusal.violation == Violation::length;
    switch (step_) {
    case Step::validate:
        return reject(psn, refusal, Aeth::invalid_request);
    case Step::reach_target:
        return reject(psn, refusal, Aeth::remote_access_error);
    case Step::fetch_wqe:
        return reject(psn, refusal, Aeth::remote_operation_error, Syndrome::local_operation);
    case Step::scatter:
        return reject(psn, refusal, too_long ? Aeth::invalid_request : Aeth::remote_operation_error,
                      local_syndrome(refusal));
    case Step::invalidate:
        return reject(psn, refusal, Aeth::remote_access_error, Syndrome::local_access);
    }
}

void Responder::reject(u32 psn, const Refusal& refusal, Aeth::Nak nak, Syndrome syndrome)
{
    qp_.report(refusal);
    message_.reset();
    prm::Diagnostics& diagnostics = qp_.hca.diagnostics;
    prm::EventType event = prm::EventType::qp_catastrophic;
    if (nak == Aeth::invalid_request) {
        increment(diagnostics.invalid_requests_received);
        event = prm::EventType::qp_invalid_request;
    } else if (nak == Aeth::remote_access_error) {
        increment(diagnostics.access_errors_received);
        event = prm::EventType::qp_access_violation;
    }

    if (qp_.service() == prm::Service::rc)
        replies.end_with(psn, {Aeth::Kind::nak, nak, acknowledgement().msn});
    else if (syndrome == Syndrome::none)
        return;

    // An error that no completion can carry becomes an event.
    if (claimed_ && syndrome != Syndrome::none)
        complete_in_error(syndrome);
    else
        qp_.raise(event);
    qp_.enter_error();
}

void Responder::complete_in_error(Syndrome syndrome)
{
    if (claimed_)
        qp_.complete_in_error(false, claimed_->index, syndrome);
    claimed_.reset();
}

void Responder::flush()
{
    replies.abandon();
    message_.reset();
    complete_in_error(Syndrome::flushed);
    flush_interval_ = shortest_flush_interval;
    flush_posted();
}

void Responder::flush_posted()
{
    if (!own_)
        return;
    try {
        const u16 posted = own_->available();
        for (u16 i = 0; i < posted; ++i)
            qp_.complete_in_error(false, own_->discard(), Syndrome::flushed);
        flush_interval_ =
            posted ? shortest_flush_interval : min(2 * flush_interval_, longest_flush_interval);
        flush_.start(flush_interval_);
    } catch (const Refusal& refusal) {
        qp_.report(refusal);
    }
}

} // namespace cmxx::sim
