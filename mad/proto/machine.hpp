// SPDX-License-Identifier: GPL-2.0
/// One end of a connection, or of a service look-up: the state machine of IBA 12.9 and 12.11.
///
/// It does no I/O, has no clock and takes no lock. Each input gets a Turn, which says what time it
/// is and comes back saying what to send and which event to raise.
#pragma once

#include "mad/proto/pacer.hpp"
#include "mad/wire/inspect.hpp"

namespace cmxx::proto {

/// These three enumerations have the values of Linux's public ones.
enum class State : u8 {
    idle,
    listen,
    req_sent,
    req_received,
    mra_req_sent,
    mra_req_received,
    rep_sent,
    rep_received,
    mra_rep_sent,
    mra_rep_received,
    established,
    dreq_sent,
    dreq_received,
    timewait,
    sidr_req_sent,
    sidr_req_received,
};

enum class LapState : u8 { unused = 0, idle = 1, received = 3, mra_sent = 4 };

enum class Event : u8 {
    req_error,
    req_received,
    rep_error,
    rep_received,
    rtu_received,
    user_established,
    dreq_error,
    dreq_received,
    drep_received,
    timewait_exit,
    mra_received,
    rej_received,
    lap_received = 13,
    sidr_req_error = 15,
    sidr_req_received,
    sidr_rep_received,
    none,
};

/// What became of a received message.
enum class Reception : u8 { taken, duplicate, unexpected };

struct Turn {
    Micros now;
    Pacer& pacer;

    /// To be filled in by Machine::stamp().
    wire::Attribute send = wire::Attribute::none;
    /// The message has gone before.
    bool again = false;
    Event event = Event::none;
};

/// What the QP needs to know, from this end's point of view.
struct Agreement {
    u32 local_qpn = 0;
    u32 remote_qpn = 0;
    u32 send_psn = 0;
    u32 receive_psn = 0;
    u16 pkey = 0;
    wire::Service service = wire::Service::unknown;
    u8 mtu = 0;
    u8 initiator_depth = 0;
    u8 responder_resources = 0;
    u8 retry_count = 0;
    u8 rnr_retry_count = 0;
    u8 ack_timeout = 0;
    u8 alternate_ack_timeout = 0;
};

/// What the sender of a request knows and the request does not say.
struct Intent {
    /// Exponents.
    u8 packet_lifetime = 0;
    u8 alternate_packet_lifetime = 0;
    /// For its own QP. A request for XRC leaves these fields empty.
    u8 retry_count = 0;
    u8 responder_resources = 0;
};

/// Calls that return bool return false, and change nothing, in a state that does not allow them.
class Machine {
public:
    /// How long an ended request is remembered, so that a late duplicate is not a new one.
    static constexpr Micros memory = 2 * second;
    /// What an MRA asks for unless the consumer says otherwise: 69 s, as Linux does.
    static constexpr u8 default_service_timeout = 24;

    explicit Machine(u32 local_id) : local_id_(local_id) {}

    // What the consumer does.
    bool listen();
    bool connect(const wire::ConnectRequest& request, Intent intent, Turn& turn);
    bool accept(const wire::ConnectReply& reply, Turn& turn);
    bool confirm(Turn& turn);
    bool reject(wire::Reason reason, Turn& turn);
    /// Without `at_once`, the MRA waits for a duplicate to answer.
    bool acknowledge(u8 service_timeout, bool at_once, Turn& turn);
    bool disconnect(Turn& turn);
    bool confirm_disconnect(Turn& turn);
    /// Data arrived before the RTU did.
    bool assume_established(Turn& turn);
    bool migrate();
    bool look_up(Patience patience, Turn& turn);
    bool answer_look_up(wire::ServiceStatus status, Turn& turn);
    /// The consumer is gone. `quietly` drops a new request unanswered, so that its sender retries.
    void abandon(bool quietly, Turn& turn);

    // What the peer does.
    /// The REQ or SIDR_REQ that a new machine is made for.
    void begin(const wire::Mad& request, Turn& turn);
    /// Whether a message that names this machine comes from its peer.
    bool is_from_peer(const wire::Mad& mad) const;
    Reception receive(const wire::Mad& mad, Turn& turn);
    /// This REP is being rejected as stale. The request stands, but that sender is now a stranger:
    /// the REJ would end a connection made from a duplicate.
    void disown(const wire::ConnectReply& reply) { remote_id_ = reply.local_id; }
    /// Whether this is another copy of that REP, which must get the same answer.
    bool has_disowned(const wire::Mad& mad) const;

    // What time, the pacer and the device do.
    void poll(Turn& turn);
    void launch(Turn& turn);
    /// Stops waiting for anything. A DREQ that has not had its turn goes now.
    void halt(Turn& turn);

    /// Writes the header and the protocol's own fields over the consumer's draft, or over zeros.
    void stamp(wire::Attribute attribute, u64 local_guid, wire::Mad& mad) const;
    /// Whether a message of this kind may yet have to be sent.
    bool may_send(wire::Attribute attribute) const;

    Micros deadline() const { return exchange_.active() ? exchange_.deadline() : forget_at_; }
    bool is_waiting() const { return exchange_.active() || forget_at_ != never; }
    bool awaits_reply() const { return one_of(state_, State::req_sent, State::mra_req_received); }
    bool awaits_decision() const
    {
        return one_of(state_, State::req_received, State::mra_req_sent, State::sidr_req_received);
    }
    bool awaits_confirmation() const
    {
        return one_of(state_, State::rep_sent, State::mra_rep_received);
    }
    bool has_ended() const { return one_of(state_, State::idle, State::timewait); }
    bool may_load_path() const
    {
        return state_ == State::established && one_of(lap_state_, LapState::unused, LapState::idle);
    }
    /// Whether duplicates of the request that began it should still come here.
    bool remembers_request() const { return passive_ && (!has_ended() || forget_at_ != never); }

    u8 count_sends() const { return exchange_.count_sends(); }
    State state() const { return state_; }
    LapState lap_state() const { return lap_state_; }
    bool is_passive() const { return passive_; }
    /// For one that waits for nothing. Under its new id it is idle, with no timewait to sit out.
    void rename(u32 local_id)
    {
        local_id_ = local_id;
        state_ = State::idle;
    }

    u32 local_id() const { return local_id_; }
    u32 remote_id() const { return remote_id_; }
    const Agreement& agreement() const { return agreement_; }
    /// The QP number that a reply to this machine's request announces.
    u32 qpn_in(const wire::ConnectReply& reply) const;

    static Machine& of(Exchange& exchange) { return owner_of(&Machine::exchange_, exchange); }

private:
    bool holds_reply() const { return one_of(state_, State::rep_received, State::mra_rep_sent); }
    bool holds_request() const { return one_of(state_, State::req_received, State::mra_req_sent); }

    wire::Attribute unanswered() const;
    void start_afresh();
    void ask(State state, Exchange::Kind kind, Turn& turn);
    void raise(Event event, Turn& turn) const;
    void enter_idle(Turn& turn);
    void enter_timewait(Turn& turn);
    void give_up(Turn& turn);

    Reception on_repeated_request(const wire::Mad& mad, Turn& turn);
    Reception on_acknowledgement(const wire::Acknowledgement& mra, Turn& turn);
    Reception on_reject(const wire::Reject& reject, Turn& turn);
    Reception on_reply(const wire::ConnectReply& reply, Turn& turn);
    Reception on_ready(Turn& turn);
    Reception on_disconnect_request(const wire::Mad& mad, Turn& turn);
    Reception on_disconnect_reply(Turn& turn);
    Reception on_alternate_path(const wire::Mad& mad, Turn& turn);
    Reception on_service_reply(Turn& turn);

    Exchange exchange_;
    /// The end of timewait, or of the memory of a request.
    Micros forget_at_ = never;
    u64 transaction_ = 0;
    u32 timeout_ms_ = 0;
    u32 local_id_;
    /// While a reply is awaited, the sender that has been disowned, if any.
    u32 remote_id_ = 0;
    u32 fingerprint_ = 0;
    Agreement agreement_;
    /// The reason in our REJ, or the status in our SIDR_REP.
    u16 verdict_ = number(wire::Reason::stale_connection);
    State state_ = State::idle;
    State rejected_in_ = State::req_received;
    LapState lap_state_ = LapState::unused;
    u8 retries_ = 0;
    u8 service_timeout_ = default_service_timeout;
    bool passive_ : 1 = false;
    bool abandoned_ : 1 = false;
    bool crossed_ : 1 = false;
};

} // namespace cmxx::proto
