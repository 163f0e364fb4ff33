// SPDX-License-Identifier: GPL-2.0
#include "kunit/mad/proto/end.hpp"

namespace cmxx::test {
namespace {

struct Way {
    State from;
    Input input;
};

/// By state.
constexpr std::array<Way, 16> ways{{
    {},
    {State::idle, Input::listen},
    {State::idle, Input::connect},
    {State::idle, Input::req},
    {State::req_received, Input::acknowledge},
    {State::req_sent, Input::mra_of_req},
    {State::req_received, Input::accept},
    {State::req_sent, Input::rep},
    {State::rep_received, Input::acknowledge},
    {State::rep_sent, Input::mra_of_rep},
    {State::rep_received, Input::confirm},
    {State::established, Input::disconnect},
    {State::established, Input::dreq},
    {State::dreq_sent, Input::drep},
    {State::idle, Input::look_up},
    {State::idle, Input::sidr_req},
}};

} // namespace

End::End(State state)
{
    while (machine.state() != state) {
        Way way = ways[number(state)];
        while (way.from != machine.state() && way.from != State::idle)
            way = ways[number(way.from)];
        ASSERT_EQ(way.from, machine.state());
        if (one_of(way.input, Input::req, Input::sidr_req))
            run([&](Turn& turn) { return machine.begin(message(way.input), turn), true; });
        else
            give(way.input);
        ASSERT(machine.state() != way.from);
    }
}

bool End::call(Input input, Turn& turn)
{
    switch (input) {
    case Input::listen:
        return machine.listen();
    case Input::connect:
        return machine.connect(captured::req.as<wire::ConnectRequest>(), intent, turn);
    case Input::accept:
        return machine.accept(captured::rep.as<wire::ConnectReply>(), turn);
    case Input::confirm:
        return machine.confirm(turn);
    case Input::reject:
        return machine.reject(Reason::consumer, turn);
    case Input::acknowledge:
        return machine.acknowledge(21, true, turn);
    case Input::disconnect:
        return machine.disconnect(turn);
    case Input::confirm_disconnect:
        return machine.confirm_disconnect(turn);
    case Input::assume_established:
        return machine.assume_established(turn);
    case Input::migrate:
        return machine.migrate();
    case Input::look_up:
        return machine.look_up({request_timeout, retries}, turn);
    case Input::answer_look_up:
        return machine.answer_look_up(wire::ServiceStatus::found, turn);
    default:
        machine.abandon(input == Input::abandon_quietly, turn);
        return true;
    }
}

Mad End::message(Input input) const
{
    Mad mad{};
    switch (input) {
    case Input::req:
        return captured::req;
    case Input::sidr_req:
        return captured::sidr_req;
    case Input::sidr_rep:
        return captured::sidr_rep;
    case Input::mra_of_req:
    case Input::mra_of_rep:
        mad = captured::mra;
        mad.as<wire::Acknowledgement>().service_timeout = Machine::default_service_timeout;
        mad.as<wire::Acknowledgement>().subject =
            number(input == Input::mra_of_req ? Subject::req : Subject::rep);
        break;
    case Input::rej_of_req:
        mad = captured::consumer_rej;
        break;
    case Input::rej:
    case Input::stale_rej:
        mad = captured::rep_rej;
        if (input == Input::stale_rej)
            mad.as<wire::Reject>().reason = number(Reason::stale_connection);
        break;
    case Input::dreq:
        mad = captured::dreq;
        mad.as<wire::DisconnectRequest>().remote_qpn = machine.agreement().local_qpn;
        break;
    case Input::lap:
    case Input::apr:
        mad.stamp(input == Input::lap ? Attribute::lap : Attribute::apr, 1);
        break;
    default:
        mad = input == Input::rep   ? captured::rep
              : input == Input::rtu ? captured::rtu
                                    : captured::drep;
    }
    ids_of(mad).local = peer_id;
    ids_of(mad).remote = own_id;
    return mad;
}

Outcome End::receive(const Mad& mad)
{
    return run([&](Turn& turn) {
        return machine.is_from_peer(mad) && machine.receive(mad, turn) != Reception::unexpected;
    });
}

Outcome End::wait()
{
    while (machine.deadline() != never) {
        now = max(now, machine.deadline());
        const Outcome outcome = run([&](Turn& turn) { return machine.poll(turn), true; });
        if (outcome.send != Attribute::none || outcome.event != Event::none)
            return outcome;
    }
    return {};
}

Outcome End::give(Input input)
{
    if (input < Input::req)
        return run([&](Turn& turn) { return call(input, turn); });
    if (input != Input::expiry)
        return receive(message(input));
    Outcome outcome;
    do
        outcome = wait();
    while (outcome.again);
    return outcome;
}

Mad End::stamped(Attribute attribute) const
{
    Mad mad{};
    machine.stamp(attribute, captured::guid, mad);
    return mad;
}

} // namespace cmxx::test
