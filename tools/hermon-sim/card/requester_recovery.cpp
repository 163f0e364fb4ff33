// SPDX-License-Identifier: GPL-2.0
/// What the requester of a reliable connection does with responses, and without them.
#include "card/requester.hpp"

#include "card/hca.hpp"

namespace cmxx::sim {
namespace {

using namespace std::chrono_literals;
using prm::Syndrome;

constexpr u8 endless_rnr_retries = 7;

/// IBA 9.7.6.1.3 lets a time-out take up to four times what was asked. The floor is for peers
/// that are processes on a busy host.
Duration ack_timeout(u8 code)
{
    return max<Duration>(2 * 4096ns * (1LL << code), 50ms);
}

/// IBA 9.7.5.2.8: 10, 20, 30, 40, 60, 80, 120 microseconds and so on, with zero for the longest.
Duration rnr_delay(u8 code)
{
    const unsigned step = code % 32 ? code % 32 : 32;
    if (step == 1)
        return 10us;
    return (step % 2 ? 15us : 10us) * (1 << step / 2);
}

} // namespace

void Requester::receive(const Packet& response)
{
    const u64 ahead = (response.bth.psn - unacknowledged_) & prm::mask24;
    if (ahead >= sent_ - unacknowledged_)
        return; // a duplicate
    const Psn psn = unacknowledged_ + ahead;

    const bool has_data = response.bth.operation != Operation::acknowledge;
    const bool is_ack = !has_data && response.aeth.kind == Aeth::Kind::ack;
    const Psn implied = is_ack ? psn + 1 : psn;
    acknowledge_before(implied);

    if (unacknowledged_ != implied) {
        // The answer to an earlier read was lost. All that is still on its way shows the same
        // gap, which needs only one retry.
        if (!retries_) {
            increment(qp_.hca.diagnostics.out_of_sequence.requester);
            retry();
        }
    } else if (has_data) {
        take_data(response);
    } else if (!is_ack) {
        take_nak(response.aeth);
    }
    resume();
}

/// Only its own response completes a read or an atomic operation.
void Requester::acknowledge_before(Psn psn)
{
    for (const Message& message : messages_) {
        if (message.expects_data()) {
            psn = min(psn, max(message.first, unacknowledged_));
            break;
        }
    }
    advance_to(psn);
}

void Requester::take_data(const Packet& response)
{
    const Message message = messages_.front();
    const bool is_atomic = response.bth.operation == Operation::atomic_acknowledge;
    const u64 offset = (unacknowledged_ - message.first) * qp_.mtu();
    const u64 expected = is_atomic ? 0 : min(message.length - offset, qp_.mtu());
    if (message.action != (is_atomic ? Action::atomic : Action::read) ||
        response.payload.size() != expected) {
        qp_.report(refusal(Violation::format, "a response with {} bytes does not match WQE {:#x}",
                           response.payload.size(), message.counter));
        fail(message.counter, Syndrome::bad_response);
        return;
    }

    try {
        const u64 original = qp_.hca.host_order(response.original_value);
        request_of(message).data.write(offset, is_atomic ? bytes_at(&original, sizeof original)
                                                         : Bytes(response.payload));
    } catch (const Refusal& refusal) {
        qp_.report(refusal);
        fail(message.counter, local_syndrome(refusal));
        return;
    }
    advance_to(unacknowledged_ + 1);
}

/// The responder has logged its reason.
void Requester::take_nak(const Aeth& nak)
{
    static constexpr std::array fatal{Syndrome::remote_invalid_request, Syndrome::remote_access,
                                      Syndrome::remote_operation};
    if (nak.kind == Aeth::Kind::rnr_nak) {
        wait_for_receiver(nak.code);
    } else if (nak.code == Aeth::sequence_error) {
        increment(qp_.hca.diagnostics.out_of_sequence.requester);
        retry();
    } else {
        const size_t index = nak.code - Aeth::invalid_request;
        fail(completed_, index < fatal.size() ? fatal[index] : Syndrome::bad_response);
    }
}

void Requester::retry()
{
    if (retries_++ >= qp_.context.retry_count) {
        qp_.report(refusal(Violation::retries, "QP {:#x} at LID {:#x} did not answer {} tries",
                           qp_.context.remote_qpn, qp_.context.path.remote_lid, retries_));
        fail(completed_, Syndrome::retries_exceeded);
        return;
    }
    to_send_ = unacknowledged_;
    timeout_.cancel();
    resume();
}

void Requester::wait_for_receiver(u8 timer_code)
{
    increment(qp_.hca.diagnostics.receiver_not_ready.requester);
    const u8 allowed = qp_.context.rnr_retry_count;
    if (allowed != endless_rnr_retries && rnr_retries_++ >= allowed) {
        qp_.report(refusal(Violation::retries, "QP {:#x} had no receive posted for {} tries",
                           qp_.context.remote_qpn, rnr_retries_));
        fail(completed_, Syndrome::rnr_retries_exceeded);
        return;
    }
    retries_ = 0; // the peer is there
    to_send_ = unacknowledged_;
    timeout_.cancel();
    rnr_wait_.start(rnr_delay(timer_code));
}

void Requester::on_timeout()
{
    increment(qp_.hca.diagnostics.timeouts);
    retry();
}

void Requester::restart_timeout()
{
    const u8 code = qp_.context.path.ack_timeout;
    if (code && unacknowledged_ < to_send_)
        timeout_.start(ack_timeout(code));
    else
        timeout_.cancel();
}

} // namespace cmxx::sim
