// SPDX-License-Identifier: GPL-2.0
/// The machine's own moves: what the consumer and the passing of time make it do.
#include "mad/proto/machine.hpp"

namespace cmxx::proto {

using wire::Attribute;
using wire::Reason;
using wire::Subject;

bool Machine::listen()
{
    if (state_ != State::idle)
        return false;
    start_afresh();
    state_ = State::listen;
    return true;
}

bool Machine::connect(const wire::ConnectRequest& request, Intent intent, Turn& turn)
{
    if (state_ != State::idle)
        return false;
    agreement_ = {
        .local_qpn = request.local_qpn,
        .receive_psn = request.starting_psn,
        .pkey = request.pkey,
        .service = wire::service_of(request),
        .mtu = request.mtu,
        .initiator_depth = request.initiator_depth,
        .responder_resources = max<u8>(request.responder_resources, intent.responder_resources),
        .retry_count = intent.retry_count,
        .ack_timeout = static_cast<u8>(intent.packet_lifetime + 1),
        .alternate_ack_timeout = static_cast<u8>(intent.alternate_packet_lifetime + 1),
    };
    const Micros timeout =
        from_exponent(request.remote_response_timeout) + 2 * from_exponent(intent.packet_lifetime);
    timeout_ms_ = static_cast<u32>(timeout / millisecond);
    retries_ = request.max_cm_retries;
    lap_state_ = LapState::unused;
    ask(State::req_sent, Exchange::Kind::request, turn);
    return true;
}

bool Machine::accept(const wire::ConnectReply& reply, Turn& turn)
{
    if (!holds_request())
        return false;
    agreement_.local_qpn = qpn_in(reply);
    agreement_.receive_psn = reply.starting_psn;
    agreement_.initiator_depth = reply.initiator_depth;
    agreement_.responder_resources = reply.responder_resources;
    ask(State::rep_sent, Exchange::Kind::reply, turn);
    return true;
}

bool Machine::confirm(Turn& turn)
{
    if (!holds_reply())
        return false;
    state_ = State::established;
    turn.send = Attribute::rtu;
    return true;
}

bool Machine::reject(Reason reason, Turn& turn)
{
    if (!awaits_reply() && !holds_request() && !holds_reply() && !awaits_confirmation())
        return false;
    // The peer need not hear of the end of a request that never left.
    if (!awaits_reply() || exchange_.sent())
        turn.send = Attribute::rej;
    verdict_ = number(reason);
    rejected_in_ = state_;
    // After a REP the peer's QP may already be sending.
    if (awaits_confirmation())
        enter_timewait(turn);
    else
        enter_idle(turn);
    return true;
}

bool Machine::acknowledge(u8 service_timeout, bool at_once, Turn& turn)
{
    if (holds_request())
        state_ = State::mra_req_sent;
    else if (holds_reply())
        state_ = State::mra_rep_sent;
    else if (state_ == State::established && lap_state_ == LapState::received)
        lap_state_ = LapState::mra_sent;
    else
        return false;
    service_timeout_ = service_timeout;
    if (at_once)
        turn.send = Attribute::mra;
    return true;
}

bool Machine::disconnect(Turn& turn)
{
    if (state_ != State::established)
        return false;
    ask(State::dreq_sent, Exchange::Kind::request, turn);
    return true;
}

bool Machine::confirm_disconnect(Turn& turn)
{
    if (state_ != State::dreq_received)
        return false;
    turn.send = Attribute::drep;
    enter_timewait(turn);
    return true;
}

bool Machine::assume_established(Turn& turn)
{
    if (!awaits_confirmation())
        return false;
    exchange_.cancel(turn.pacer);
    state_ = State::established;
    raise(Event::user_established, turn);
    return true;
}

bool Machine::migrate()
{
    if (!may_load_path())
        return false;
    lap_state_ = LapState::idle;
    if (agreement_.alternate_ack_timeout)
        agreement_.ack_timeout = agreement_.alternate_ack_timeout;
    return true;
}

bool Machine::look_up(Patience patience, Turn& turn)
{
    if (state_ != State::idle)
        return false;
    timeout_ms_ = static_cast<u32>(min(patience.timeout, from_exponent(31)) / millisecond);
    retries_ = patience.retries;
    ask(State::sidr_req_sent, Exchange::Kind::unrepeatable_request, turn);
    return true;
}

bool Machine::answer_look_up(wire::ServiceStatus status, Turn& turn)
{
    if (state_ != State::sidr_req_received)
        return false;
    verdict_ = number(status);
    turn.send = Attribute::sidr_rep;
    enter_idle(turn);
    return true;
}

void Machine::abandon(bool quietly, Turn& turn)
{
    abandoned_ = true;
    // An XRC target's QP outlives the id that connected it.
    const bool outlives_id = passive_ && agreement_.service == wire::Service::extended;
    if ((quietly && awaits_decision()) || (state_ == State::established && outlives_id) ||
        one_of(state_, State::listen, State::sidr_req_sent)) {
        enter_idle(turn);
        forget_at_ = never;
        return;
    }

    // At most one of these applies. A DREQ goes on being retried with nobody to tell.
    reject(awaits_reply() ? Reason::timeout : Reason::consumer, turn);
    answer_look_up(wire::ServiceStatus::rejected, turn);
    disconnect(turn);
    confirm_disconnect(turn);
    if (state_ == State::timewait)
        forget_at_ = passive_ ? min(forget_at_, turn.now + memory) : never;
}

void Machine::poll(Turn& turn)
{
    const Exchange::Due due = exchange_.poll(turn.pacer, turn.now);
    if (due == Exchange::Due::resend) {
        turn.send = unanswered();
        turn.again = true;
    } else if (due == Exchange::Due::give_up) {
        give_up(turn);
    } else if (turn.now >= forget_at_) {
        forget_at_ = never;
        if (std::exchange(state_, State::idle) == State::timewait)
            raise(Event::timewait_exit, turn);
    }
}

void Machine::launch(Turn& turn)
{
    if (exchange_.launch(turn.pacer, turn.now))
        turn.send = unanswered();
}

void Machine::halt(Turn& turn)
{
    if (state_ == State::dreq_sent && exchange_.active() && !exchange_.sent())
        turn.send = Attribute::dreq;
    exchange_.cancel(turn.pacer);
    forget_at_ = never;
    if (abandoned_)
        state_ = State::idle;
}

void Machine::give_up(Turn& turn)
{
    if (state_ == State::dreq_sent) {
        raise(Event::dreq_error, turn);
        enter_timewait(turn);
        return;
    }
    raise(awaits_reply()          ? Event::req_error
          : awaits_confirmation() ? Event::rep_error
                                  : Event::sidr_req_error,
          turn);
    enter_idle(turn);
}

Attribute Machine::unanswered() const
{
    if (awaits_reply())
        return Attribute::req;
    if (awaits_confirmation())
        return Attribute::rep;
    return state_ == State::dreq_sent       ? Attribute::dreq
           : state_ == State::sidr_req_sent ? Attribute::sidr_req
                                            : Attribute::none;
}

/// An idle id may be used again, and may still remember a request that it answered.
void Machine::start_afresh()
{
    passive_ = false;
    remote_id_ = 0;
    forget_at_ = never;
}

void Machine::ask(State state, Exchange::Kind kind, Turn& turn)
{
    if (state_ == State::idle)
        start_afresh();
    state_ = state;
    if (kind != Exchange::Kind::reply)
        transaction_ = u64{local_id_} << 32 | number(unanswered());
    if (exchange_.start(kind, {timeout_ms_ * millisecond, retries_}, turn.pacer, turn.now))
        turn.send = unanswered();
}

void Machine::raise(Event event, Turn& turn) const
{
    if (!abandoned_)
        turn.event = event;
}

void Machine::enter_idle(Turn& turn)
{
    exchange_.cancel(turn.pacer);
    if (awaits_reply())
        remote_id_ = 0;
    state_ = State::idle;
    forget_at_ = passive_ ? turn.now + memory : never;
}

void Machine::enter_timewait(Turn& turn)
{
    enter_idle(turn);
    state_ = State::timewait;
    // With no consumer to tell of its end, timewait is only the memory of the request.
    if (!abandoned_)
        forget_at_ = turn.now + from_exponent(agreement_.ack_timeout);
}

u32 Machine::qpn_in(const wire::ConnectReply& reply) const
{
    if (agreement_.service == wire::Service::extended)
        return reply.local_eecn;
    return reply.local_qpn;
}

bool Machine::may_send(Attribute attribute) const
{
    switch (attribute) {
    case Attribute::mra:
        return holds_request() || holds_reply() || lap_state_ == LapState::mra_sent;
    case Attribute::rtu:
        return state_ == State::established;
    case Attribute::drep:
        return state_ == State::timewait;
    case Attribute::rej:
    case Attribute::sidr_rep:
        return has_ended() && remembers_request();
    default:
        return attribute == unanswered();
    }
}

void Machine::stamp(Attribute attribute, u64 local_guid, wire::Mad& mad) const
{
    mad.stamp(attribute, transaction_);
    wire::Ids& ids = ids_of(mad);
    ids.local = attribute == Attribute::sidr_rep ? remote_id_ : local_id_;
    if (!one_of(attribute, Attribute::req, Attribute::sidr_req, Attribute::sidr_rep))
        ids.remote = remote_id_;

    switch (attribute) {
    case Attribute::req:
        mad.as<wire::ConnectRequest>().local_guid = local_guid;
        break;
    case Attribute::rep:
        mad.as<wire::ConnectReply>().local_guid = local_guid;
        break;
    case Attribute::dreq:
        mad.as<wire::DisconnectRequest>().remote_qpn = agreement_.remote_qpn;
        break;
    case Attribute::sidr_rep:
        mad.as<wire::ServiceReply>().status = static_cast<u8>(verdict_);
        break;
    case Attribute::mra: {
        auto& mra = mad.as<wire::Acknowledgement>();
        mra.subject = number(holds_request() ? Subject::req
                             : holds_reply() ? Subject::rep
                                             : Subject::other);
        mra.service_timeout = service_timeout_;
        break;
    }
    case Attribute::rej: {
        auto& reject = mad.as<wire::Reject>();
        reject.reason = verdict_;
        reject.subject = number(
            one_of(rejected_in_, State::req_received, State::mra_req_sent)   ? Subject::req
            : one_of(rejected_in_, State::rep_received, State::mra_rep_sent) ? Subject::rep
                                                                             : Subject::other);
        // IBA 12.6.7: an id that the peer has never been told is sent as zero.
        if (rejected_in_ == State::req_received)
            reject.local_id = 0;
        if (verdict_ == number(Reason::timeout) && reject.info_length == 0) {
            reject.sender_guid = local_guid;
            reject.info_length = sizeof(reject.sender_guid);
        }
        break;
    }
    default:
        break;
    }
}

} // namespace cmxx::proto
