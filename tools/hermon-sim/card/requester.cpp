// SPDX-License-Identifier: GPL-2.0
/// From the doorbell to the wire, and completions.
#include "card/requester.hpp"

#include "card/hca.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

using prm::QpState;
using prm::SendOpcode;
using prm::Syndrome;

/// Packets that may be unacknowledged, and how often to ask for an acknowledgement.
constexpr u64 window = 128;
constexpr u64 ack_interval = 32;

/// The longest headers of a raw packet, with its invariant CRC.
constexpr u32 raw_overhead = 76;

} // namespace

Requester::Requester(QueuePair& qp, const WqeRing& ring)
    : qp_(qp), ring_(ring), work_(qp.scheduler(), [this] { work(); }),
      timeout_(qp.scheduler(), [this] { on_timeout(); }),
      rnr_wait_(qp.scheduler(), [this] { work(); })
{
}

void Requester::start_at(u32 psn)
{
    unacknowledged_ = to_send_ = sent_ = assigned_ = psn;
}

void Requester::describe(prm::QpContext& context) const
{
    context.next_send_psn = assigned_;
    context.last_acked_psn = unacknowledged_ - 1;
    context.send_counter = completed_;
}

bool Requester::find_posted()
{
    const u32 before = posted_;
    while (posted_ - completed_ < ring_.size() &&
           ring_.buffer.load<prm::Flag<31>>(ring_.offset_of(posted_)) ==
               prm::owner_bit(posted_, ring_.log_wqes))
        ++posted_;
    return posted_ != before;
}

void Requester::ring_doorbell()
{
    if (one_of(qp_.state(), QpState::error, QpState::send_error)) {
        flush();
        return;
    }
    insist(!one_of(qp_.state(), QpState::init, QpState::ready_to_receive), Violation::state,
           "QP {:#x} cannot send in state {}", qp_.number, name_of(qp_.state()));
    insist(find_posted(), Violation::ownership, "WQE {:#x} of QP {:#x} still has the old owner bit",
           posted_, qp_.number);
    if (!work_.pending())
        work_.start(qp_.hca.board.latency());
}

void Requester::resume()
{
    if (!work_.pending())
        work_.start();
}

void Requester::work()
{
    for (unsigned turn = 0; turn < QueuePair::burst; ++turn) {
        if (!qp_.is_sending() || rnr_wait_.pending() || to_send_ - unacknowledged_ >= window)
            return;
        if (to_send_ == assigned_) {
            if (!begin_next())
                return;
        } else if (qp_.link_has_room()) {
            transmit();
        } else {
            return;
        }
    }
    resume();
}

const SendRequest& Requester::fetch(u32 counter)
{
    return fetched_.emplace(ring_, counter, qp_.service(),
                            ScatterList(qp_.hca.protection, qp_.accessor()));
}

const SendRequest& Requester::request_of(const Message& message)
{
    if (fetched_ && fetched_->counter == message.counter)
        return *fetched_;
    const SendRequest& request = fetch(message.counter);
    insist(request.opcode() == message.opcode && request.data.length() == message.length,
           Violation::ownership, "WQE {:#x} changed while the card owned it", message.counter);
    return request;
}

bool Requester::may_begin(const SendRequest& request) const
{
    if (request.action == Action::local || request.control.strong_order)
        return is_idle();
    const auto reads = std::ranges::count_if(messages_, &Message::expects_data);
    if (request.control.fence && reads)
        return false;
    return !one_of(request.action, Action::read, Action::atomic) ||
           reads < 1 << qp_.context.log_requester_reads;
}

void Requester::check(const SendRequest& request) const
{
    u64 longest = 1ULL << min<u8>(qp_.context.log_max_message, limits::log_message);
    if (!qp_.is_connected())
        longest = qp_.mtu() + (qp_.service() == prm::Service::raw ? raw_overhead : 0);
    const u64 length = request.data.length();
    insist(length <= longest, Violation::length, "a message of {} bytes, where {} is the most",
           length, longest);
    insist(request.action != Action::atomic || length == sizeof(u64), Violation::length,
           "an atomic operation with {} bytes for its result", length);
    if (one_of(request.action, Action::send, Action::write))
        request.data.check_readable();
}

bool Requester::begin_next()
{
    if (begun_ == posted_ || qp_.state() != QpState::ready_to_send)
        return false;

    bool is_local = false;
    try {
        const SendRequest& request = fetch(begun_);
        if (!may_begin(request))
            return false;
        is_local = request.action == Action::local;
        if (is_local)
            run_local(request);
        else
            check(request);

        const u32 length = request.data.length();
        const u32 packets = qp_.is_connected() ? packets_for(length, qp_.mtu()) : 1;
        const Psn first = assigned_;
        assigned_ += is_local ? 0 : packets;
        messages_.push_back({begun_++, request.opcode(), request.action,
                             request.control.completion != 0, length, first, assigned_});
    } catch (const Refusal& refusal) {
        // Its turn to fail comes when those before it have completed.
        if (is_idle()) {
            qp_.report(refusal);
            fail(begun_, is_local ? Syndrome::window_bind : local_syndrome(refusal));
        }
        return false;
    }

    if (is_local)
        advance_to(assigned_);
    return true;
}

void Requester::run_local(const SendRequest& request)
{
    Protection& protection = qp_.hca.protection;
    if (request.opcode() == SendOpcode::bind_window) {
        protection.bind(qp_.accessor(), request.bind);
    } else if (request.opcode() == SendOpcode::local_invalidate) {
        protection.invalidate(qp_.accessor(), request.invalidate.key, false);
    } else if (request.opcode() == SendOpcode::fast_register) {
        insist(qp_.context.may_fast_register, Violation::access, "this QP may not register memory");
        protection.fast_register(qp_.accessor(), request.fast_register);
    }
}

void Requester::transmit()
{
    const Message message = *std::ranges::upper_bound(messages_, to_send_, {}, &Message::end);
    const bool reliable = qp_.service() == prm::Service::rc;
    try {
        const SendRequest& request = request_of(message);
        Packet packet = request_packet(qp_, request, to_send_ - message.first, to_send_);
        if (to_send_ < sent_)
            qp_.hca.board.slot.counters.add("retransmissions");
        to_send_ = message.expects_data() ? message.end : to_send_ + 1;
        packet.bth.ack_request =
            reliable && (to_send_ == message.end || to_send_ % ack_interval == 0);

        if (request.control.force_loopback)
            qp_.port().loop_back(std::move(packet));
        else
            qp_.port().send(std::move(packet));
    } catch (const Refusal& refusal) {
        qp_.report(refusal);
        fail(message.counter, local_syndrome(refusal));
        return;
    }

    sent_ = max(sent_, to_send_);
    if (!reliable)
        advance_to(to_send_);
    else if (!timeout_.pending())
        restart_timeout();
}

void Requester::advance_to(Psn psn)
{
    if (psn > unacknowledged_) {
        unacknowledged_ = psn;
        to_send_ = max(to_send_, psn);
        retries_ = rnr_retries_ = 0;
        restart_timeout();
    }

    const auto open = std::ranges::upper_bound(messages_, psn, {}, &Message::end);
    std::for_each(messages_.begin(), open, [this](const Message& done) { complete(done); });
    messages_.erase(messages_.begin(), open);
    if (is_idle())
        qp_.on_send_queue_idle();
}

void Requester::complete(const Message& message)
{
    ++completed_;
    if (!message.signalled)
        return;
    prm::Cqe completion{};
    completion.is_send = 1;
    completion.send_opcode = message.opcode;
    completion.wqe_counter = message.counter;
    completion.byte_count = message.length;
    qp_.complete(completion, false);
}

void Requester::complete_in_error(Syndrome syndrome)
{
    qp_.complete_in_error(true, completed_++, syndrome);
}

void Requester::fail(u32 counter, Syndrome syndrome)
{
    while (completed_ != counter)
        complete_in_error(Syndrome::flushed);
    complete_in_error(syndrome);
    qp_.on_send_error();
}

void Requester::flush()
{
    messages_.clear();
    fetched_.reset();
    unacknowledged_ = to_send_ = assigned_ = sent_;
    timeout_.cancel();
    rnr_wait_.cancel();

    try {
        find_posted();
    } catch (const Refusal& refusal) {
        qp_.report(refusal);
    }
    while (completed_ != posted_)
        complete_in_error(Syndrome::flushed);
    begun_ = posted_;
}

} // namespace cmxx::sim
