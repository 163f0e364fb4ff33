// SPDX-License-Identifier: GPL-2.0
/// What the peer's messages make the machine do.
#include "mad/proto/machine.hpp"

namespace cmxx::proto {

using wire::Attribute;
using wire::Subject;

namespace {

Reception repeat(Attribute answer, Turn& turn)
{
    turn.send = answer;
    turn.again = true;
    return Reception::duplicate;
}

/// A path's time-out is one more than its packet lifetime, which cannot be negative.
u8 ack_timeout_of(const auto& path)
{
    return max<u8>(path.ack_timeout, 1);
}

} // namespace

void Machine::begin(const wire::Mad& request, Turn& turn)
{
    passive_ = true;
    transaction_ = request.header.transaction_id;
    remote_id_ = ids_of(request).local;
    fingerprint_ = wire::fingerprint(request);
    if (request.attribute() == Attribute::sidr_req) {
        state_ = State::sidr_req_received;
        raise(Event::sidr_req_received, turn);
        return;
    }

    const auto& req = request.as<wire::ConnectRequest>();
    agreement_ = {
        .remote_qpn = req.local_qpn,
        .send_psn = req.starting_psn,
        .pkey = req.pkey,
        .service = wire::service_of(req),
        .mtu = req.mtu,
        .initiator_depth = req.responder_resources,
        .responder_resources = req.initiator_depth,
        .retry_count = req.retry_count,
        .rnr_retry_count = req.rnr_retry_count,
        .ack_timeout = ack_timeout_of(req.primary),
        .alternate_ack_timeout = has_alternate_path(req) ? ack_timeout_of(req.alternate) : u8{0},
    };
    timeout_ms_ = static_cast<u32>(from_exponent(req.local_response_timeout) / millisecond);
    retries_ = req.max_cm_retries;
    state_ = State::req_received;
    raise(Event::req_received, turn);
}

bool Machine::is_from_peer(const wire::Mad& mad) const
{
    // It may have been looked up just before the machine was renamed.
    if (awaits_reply() && wire::addressee(mad) != local_id_)
        return false;
    const u32 sender = ids_of(mad).local;
    switch (mad.attribute()) {
    case Attribute::req:
    case Attribute::sidr_req:
        // Once a request has ended, its sender may use the id for another.
        return remembers_request() && (!has_ended() || wire::fingerprint(mad) == fingerprint_);
    case Attribute::sidr_rep:
        return !passive_;
    case Attribute::rep:
        if (awaits_reply())
            return remote_id_ == 0 || sender != remote_id_;
        return !passive_ && state_ != State::idle && sender == remote_id_;
    case Attribute::mra:
    case Attribute::rej:
        return awaits_reply() || sender == remote_id_;
    default:
        return !awaits_reply() && sender == remote_id_;
    }
}

bool Machine::has_disowned(const wire::Mad& mad) const
{
    return mad.attribute() == Attribute::rep && awaits_reply() &&
           wire::addressee(mad) == local_id_ && !is_from_peer(mad);
}

Reception Machine::receive(const wire::Mad& mad, Turn& turn)
{
    switch (mad.attribute()) {
    case Attribute::req:
    case Attribute::sidr_req:
        return on_repeated_request(mad, turn);
    case Attribute::mra:
        return on_acknowledgement(mad.as<wire::Acknowledgement>(), turn);
    case Attribute::rej:
        return on_reject(mad.as<wire::Reject>(), turn);
    case Attribute::rep:
        return on_reply(mad.as<wire::ConnectReply>(), turn);
    case Attribute::rtu:
        return on_ready(turn);
    case Attribute::dreq:
        return on_disconnect_request(mad, turn);
    case Attribute::drep:
        return on_disconnect_reply(turn);
    case Attribute::sidr_rep:
        return on_service_reply(turn);
    case Attribute::lap:
        return on_alternate_path(mad, turn);
    default:
        // An APR answers a LAP, and the consumer's interface has no way to send one.
        return Reception::unexpected;
    }
}

Reception Machine::on_repeated_request(const wire::Mad& mad, Turn& turn)
{
    if (mad.attribute() == Attribute::sidr_req)
        return has_ended() ? repeat(Attribute::sidr_rep, turn) : Reception::duplicate;
    if (holds_request()) {
        state_ = State::mra_req_sent;
        return repeat(Attribute::mra, turn);
    }
    // A REP has its own timer.
    if (!has_ended())
        return Reception::duplicate;
    // A sender that still repeats its request has not had a REP.
    if (rejected_in_ != State::mra_req_sent)
        rejected_in_ = State::req_received;
    transaction_ = mad.header.transaction_id;
    return repeat(Attribute::rej, turn);
}

Reception Machine::on_acknowledgement(const wire::Acknowledgement& mra, Turn& turn)
{
    const auto subject = static_cast<Subject>(u8{mra.subject});
    const bool about_request = awaits_reply() && subject == Subject::req;
    const bool about_reply = awaits_confirmation() && subject == Subject::rep;
    if (!exchange_.sent() || (!about_request && !about_reply))
        return Reception::unexpected;

    exchange_.extend(from_exponent(mra.service_timeout) + from_exponent(agreement_.ack_timeout),
                     turn.pacer, turn.now);
    const State next = about_request ? State::mra_req_received : State::mra_rep_received;
    if (std::exchange(state_, next) == next)
        return Reception::duplicate;
    raise(Event::mra_received, turn);
    return Reception::taken;
}

Reception Machine::on_reject(const wire::Reject& reject, Turn& turn)
{
    const bool forming = awaits_reply() || holds_request() || awaits_confirmation();
    const bool formed = holds_reply() || state_ == State::dreq_sent ||
                        (state_ == State::established && lap_state_ == LapState::unused);
    // The rejection of a duplicate of our request must not end what the original began.
    const bool about_old_request =
        reject.subject == number(Subject::req) && !passive_ && !awaits_reply();
    if (about_old_request || !(forming || formed))
        return Reception::unexpected;

    exchange_.finish(turn.pacer, turn.now);
    if (formed || reject.reason == number(wire::Reason::stale_connection))
        enter_timewait(turn);
    else
        enter_idle(turn);
    raise(Event::rej_received, turn);
    return Reception::taken;
}

Reception Machine::on_reply(const wire::ConnectReply& reply, Turn& turn)
{
    if (state_ == State::established)
        return repeat(Attribute::rtu, turn);
    if (holds_reply()) {
        state_ = State::mra_rep_sent;
        return repeat(Attribute::mra, turn);
    }
    if (!awaits_reply())
        return Reception::duplicate;

    exchange_.finish(turn.pacer, turn.now);
    remote_id_ = reply.local_id;
    agreement_.remote_qpn = qpn_in(reply);
    agreement_.send_psn = reply.starting_psn;
    agreement_.initiator_depth = reply.responder_resources;
    agreement_.responder_resources = reply.initiator_depth;
    agreement_.rnr_retry_count = reply.rnr_retry_count;
    for (u8* timeout : {&agreement_.ack_timeout, &agreement_.alternate_ack_timeout})
        *timeout = ack_timeout(*timeout - 1, reply.target_ack_delay);
    state_ = State::rep_received;
    raise(Event::rep_received, turn);
    return Reception::taken;
}

Reception Machine::on_ready(Turn& turn)
{
    if (!awaits_confirmation())
        return Reception::duplicate;
    exchange_.finish(turn.pacer, turn.now);
    state_ = State::established;
    raise(Event::rtu_received, turn);
    return Reception::taken;
}

Reception Machine::on_disconnect_request(const wire::Mad& mad, Turn& turn)
{
    if (mad.as<wire::DisconnectRequest>().remote_qpn != agreement_.local_qpn)
        return Reception::unexpected;
    if (state_ == State::dreq_received)
        return crossed_ ? repeat(Attribute::drep, turn) : Reception::duplicate;
    if (!has_ended() && !awaits_confirmation() &&
        !one_of(state_, State::established, State::dreq_sent))
        return Reception::unexpected;

    transaction_ = mad.header.transaction_id;
    if (has_ended())
        return repeat(Attribute::drep, turn);
    // When two requests cross, each answers the other. If ours is lost or has not left yet, the
    // peer needs a DREP, which a consumer that has disconnected may not think of sending.
    crossed_ = state_ == State::dreq_sent;
    if (crossed_ && !exchange_.sent())
        turn.send = Attribute::drep;
    exchange_.cancel(turn.pacer);
    state_ = State::dreq_received;
    if (abandoned_)
        confirm_disconnect(turn);
    raise(Event::dreq_received, turn);
    return Reception::taken;
}

Reception Machine::on_disconnect_reply(Turn& turn)
{
    if (!one_of(state_, State::dreq_sent, State::dreq_received))
        return has_ended() ? Reception::duplicate : Reception::unexpected;
    exchange_.finish(turn.pacer, turn.now);
    enter_timewait(turn);
    raise(Event::drep_received, turn);
    return Reception::taken;
}

Reception Machine::on_alternate_path(const wire::Mad& mad, Turn& turn)
{
    if (state_ != State::established)
        return Reception::unexpected;
    if (lap_state_ == LapState::mra_sent)
        return repeat(Attribute::mra, turn);
    if (lap_state_ == LapState::received)
        return Reception::duplicate;
    lap_state_ = LapState::received;
    transaction_ = mad.header.transaction_id;
    agreement_.alternate_ack_timeout = ack_timeout_of(mad.as<wire::LoadAlternatePath>().path);
    raise(Event::lap_received, turn);
    return Reception::taken;
}

Reception Machine::on_service_reply(Turn& turn)
{
    if (state_ != State::sidr_req_sent)
        return Reception::duplicate;
    exchange_.finish(turn.pacer, turn.now);
    enter_idle(turn);
    raise(Event::sidr_rep_received, turn);
    return Reception::taken;
}

} // namespace cmxx::proto
