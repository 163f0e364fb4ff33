// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/audit.hpp"

#include "tools/simulator/ticking_host.hpp"

namespace cmxx::simulator::chaos {
namespace {

using proto::from_exponent;

bool is_stale_rejection(const Packet& packet)
{
    return packet.attribute == Attribute::rej &&
           packet.reason == number(wire::Reason::stale_connection);
}

/// Something other than its own program is ending the party's connection.
void check_end_is_deserved(const Party& party)
{
    const Party* partner = party.partner;
    if (party.call.confused || party.took_qp_early || partner->took_qp_early)
        return;
    require(!is_paired(partner->phase) || partner->partner != &party,
            "a connection that both ends want is not ended");
}

void check_patience(const Party& party, Micros now)
{
    const Terms terms = party.call.terms;
    const Micros timeout = from_exponent(terms.response_timeout);
    const Micros sends = terms.retries + 1;
    const Micros waited = now - party.first_sent;
    require(party.sends > 0 && waited >= sends * (timeout / millisecond * millisecond),
            "nothing is given up sooner than advertised");
    const Micros most = sends * (timeout + 2 * from_exponent(terms.packet_lifetime));
    require(one_of(party.phase, Phase::calling_put_off, Phase::accepted_put_off) ||
                waited <= most + TickingHost::tick,
            "without an MRA nothing waits longer than advertised");
}

} // namespace

Call& Audit::new_call(Terms terms, bool is_look_up)
{
    return calls_.emplace_back(Call{static_cast<u32>(calls_.size() + 1), terms, is_look_up});
}

Party& Audit::new_party(Call& call, u32 node, Id id, bool ours)
{
    return parties_.emplace_back(Party{call, node, id, ours});
}

void Audit::on_offer(Party& party, Micros now)
{
    Call& call = party.call;
    party.partner = call.caller;
    party.phase = call.is_look_up ? Phase::holding_look_up : Phase::holding_request;
    const Party* earlier = std::exchange(call.callee, &party);
    if (!party.ours)
        return;
    tally_.add(call.is_look_up ? Event::sidr_req_received : Event::req_received);
    if (earlier) {
        tally_.add(Incident::request_offered_again);
        require(one_of(earlier->phase, Phase::idle, Phase::timewait, Phase::gone),
                "a request that is in hand is not offered again");
        require(call.shares_id || now >= earlier->remembered_until,
                "a request that was answered is remembered");
    }
    if (!call.is_look_up)
        check_qp_is_free(party);
}

void Audit::on_send(Party* author, const Packet& packet, Micros now)
{
    tally_.add(packet.attribute);
    if (packet.author == 0)
        tally_.add(!is_stale_rejection(packet)            ? Incident::answer_to_stranger
                   : packet.subject == wire::Subject::req ? Incident::stale_request
                                                          : Incident::stale_reply);
    if (!author || !one_of(packet.attribute, Attribute::req, Attribute::rep, Attribute::dreq,
                           Attribute::sidr_req))
        return;
    if (packet.attribute == Attribute::dreq && author->phase == Phase::connected) {
        tally_.add(Incident::stale_connection_retired);
        check_end_is_deserved(*author);
        author->phase = Phase::closing;
    }
    if (std::exchange(author->last_asked, packet.attribute) != packet.attribute) {
        author->first_sent = now;
        author->sends = 0;
    }
    require(author->sends++ <= author->call.terms.retries,
            "retries stay within the number advertised");
}

void Audit::on_event(Party& party, Event event, const Flight* cause, Micros now)
{
    const auto next = after(party.phase, event, cause && is_stale_rejection(cause->packet));
    if (event == Event::rep_received)
        party.partner = cause->author;
    if (cause)
        check_cause(party, *cause);
    if (!party.ours) {
        party.enter(next.value_or(Phase::idle));
        return;
    }
    tally_.add(event);
    require(party.phase != Phase::gone, "no event comes after destroy");
    if (!next)
        throw Violation("events come in order");

    if (one_of(event, Event::req_error, Event::rep_error, Event::dreq_error, Event::sidr_req_error))
        check_patience(party, now);
    if (event == Event::rep_received)
        check_qp_is_free(party);
    if (*next == Phase::connected)
        on_connected(party);
    if (party.phase == Phase::connected)
        check_end_is_deserved(party);
    if (party.phase == Phase::closing && event == Event::dreq_received)
        tally_.add(Incident::crossed_disconnects);
    party.enter(*next);
}

void Audit::check_cause(Party& party, const Flight& cause)
{
    Call& other = call(cause.packet.call);
    if (&other == &party.call)
        return;
    require(party.call.shares_id || other.shares_id, "an id heeds only its own call's messages");
    tally_.add(Incident::message_of_older_id_taken);
    party.call.confused = other.confused = true;
}

void Audit::check_qp_is_free(const Party& party) const
{
    const Party& remote = *party.partner;
    for (const Party& other : parties_)
        if (is_paired(other.phase) && other.node == party.node && &other != &party)
            require(other.partner->node != remote.node || other.partner->qpn != remote.qpn,
                    "a peer's QP is in one connection");
}

void Audit::on_connected(Party& party)
{
    if (!party.partner->ours)
        tally_.add(Incident::connection_with_linux);
    if (party.call.confused)
        return;
    require(++party.call.connections == 1 && party.partner->partner == &party,
            "a request is connected once, to the id whose reply was taken");
}

void Audit::check_nobody_waits() const
{
    for (const Party& party : parties_)
        require(one_of(party.phase, Phase::connected, Phase::gone), "no id is left waiting");
}

} // namespace cmxx::simulator::chaos
