// SPDX-License-Identifier: GPL-2.0
/// Every input in every state.
#include "kunit/mad/proto/end.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

using enum State;
using A = Attribute;
using E = Event;
using I = Input;

struct Move {
    State from;
    Input input;
    State to;
    Attribute send = A::none;
    Event event = E::none;
};

/// A pair that is missing must do nothing. Abandoning quietly is abandoning, unless it is listed.
constexpr Move moves[] = {
    {idle, I::listen, listen},
    {idle, I::connect, req_sent, A::req},
    {idle, I::look_up, sidr_req_sent, A::sidr_req},

    {listen, I::abandon, idle},

    {req_sent, I::reject, idle, A::rej},
    {req_sent, I::abandon, idle, A::rej},
    {req_sent, I::mra_of_req, mra_req_received, {}, E::mra_received},
    {req_sent, I::rej_of_req, idle, {}, E::rej_received},
    {req_sent, I::rej, idle, {}, E::rej_received},
    {req_sent, I::stale_rej, timewait, {}, E::rej_received},
    {req_sent, I::rep, rep_received, {}, E::rep_received},
    {req_sent, I::expiry, idle, {}, E::req_error},

    {mra_req_received, I::reject, idle, A::rej},
    {mra_req_received, I::abandon, idle, A::rej},
    {mra_req_received, I::rej_of_req, idle, {}, E::rej_received},
    {mra_req_received, I::rej, idle, {}, E::rej_received},
    {mra_req_received, I::stale_rej, timewait, {}, E::rej_received},
    {mra_req_received, I::rep, rep_received, {}, E::rep_received},
    {mra_req_received, I::expiry, idle, {}, E::req_error},

    {req_received, I::accept, rep_sent, A::rep},
    {req_received, I::reject, idle, A::rej},
    {req_received, I::acknowledge, mra_req_sent, A::mra},
    {req_received, I::abandon, idle, A::rej},
    {req_received, I::abandon_quietly, idle},
    {req_received, I::req, mra_req_sent, A::mra},
    {req_received, I::rej_of_req, idle, {}, E::rej_received},
    {req_received, I::rej, idle, {}, E::rej_received},
    {req_received, I::stale_rej, timewait, {}, E::rej_received},

    {mra_req_sent, I::accept, rep_sent, A::rep},
    {mra_req_sent, I::reject, idle, A::rej},
    {mra_req_sent, I::acknowledge, mra_req_sent, A::mra},
    {mra_req_sent, I::abandon, idle, A::rej},
    {mra_req_sent, I::abandon_quietly, idle},
    {mra_req_sent, I::req, mra_req_sent, A::mra},
    {mra_req_sent, I::rej_of_req, idle, {}, E::rej_received},
    {mra_req_sent, I::rej, idle, {}, E::rej_received},
    {mra_req_sent, I::stale_rej, timewait, {}, E::rej_received},

    {rep_sent, I::reject, timewait, A::rej},
    {rep_sent, I::assume_established, established, {}, E::user_established},
    {rep_sent, I::abandon, timewait, A::rej},
    {rep_sent, I::mra_of_rep, mra_rep_received, {}, E::mra_received},
    {rep_sent, I::rej_of_req, idle, {}, E::rej_received},
    {rep_sent, I::rej, idle, {}, E::rej_received},
    {rep_sent, I::stale_rej, timewait, {}, E::rej_received},
    {rep_sent, I::rtu, established, {}, E::rtu_received},
    {rep_sent, I::dreq, dreq_received, {}, E::dreq_received},
    {rep_sent, I::expiry, idle, {}, E::rep_error},

    {mra_rep_received, I::reject, timewait, A::rej},
    {mra_rep_received, I::assume_established, established, {}, E::user_established},
    {mra_rep_received, I::abandon, timewait, A::rej},
    {mra_rep_received, I::rej_of_req, idle, {}, E::rej_received},
    {mra_rep_received, I::rej, idle, {}, E::rej_received},
    {mra_rep_received, I::stale_rej, timewait, {}, E::rej_received},
    {mra_rep_received, I::rtu, established, {}, E::rtu_received},
    {mra_rep_received, I::dreq, dreq_received, {}, E::dreq_received},
    {mra_rep_received, I::expiry, idle, {}, E::rep_error},

    {rep_received, I::confirm, established, A::rtu},
    {rep_received, I::reject, idle, A::rej},
    {rep_received, I::acknowledge, mra_rep_sent, A::mra},
    {rep_received, I::abandon, idle, A::rej},
    {rep_received, I::rej, timewait, {}, E::rej_received},
    {rep_received, I::stale_rej, timewait, {}, E::rej_received},
    {rep_received, I::rep, mra_rep_sent, A::mra},

    {mra_rep_sent, I::confirm, established, A::rtu},
    {mra_rep_sent, I::reject, idle, A::rej},
    {mra_rep_sent, I::acknowledge, mra_rep_sent, A::mra},
    {mra_rep_sent, I::abandon, idle, A::rej},
    {mra_rep_sent, I::rej, timewait, {}, E::rej_received},
    {mra_rep_sent, I::stale_rej, timewait, {}, E::rej_received},
    {mra_rep_sent, I::rep, mra_rep_sent, A::mra},

    {established, I::disconnect, dreq_sent, A::dreq},
    {established, I::migrate, established},
    {established, I::abandon, dreq_sent, A::dreq},
    {established, I::rej, timewait, {}, E::rej_received},
    {established, I::stale_rej, timewait, {}, E::rej_received},
    {established, I::rep, established, A::rtu},
    {established, I::dreq, dreq_received, {}, E::dreq_received},
    {established, I::lap, established, {}, E::lap_received},

    {dreq_sent, I::rej, timewait, {}, E::rej_received},
    {dreq_sent, I::stale_rej, timewait, {}, E::rej_received},
    {dreq_sent, I::dreq, dreq_received, {}, E::dreq_received},
    {dreq_sent, I::drep, timewait, {}, E::drep_received},
    {dreq_sent, I::expiry, timewait, {}, E::dreq_error},

    {dreq_received, I::confirm_disconnect, timewait, A::drep},
    {dreq_received, I::abandon, timewait, A::drep},
    {dreq_received, I::drep, timewait, {}, E::drep_received},

    {timewait, I::abandon, timewait},
    {timewait, I::dreq, timewait, A::drep},
    {timewait, I::expiry, idle, {}, E::timewait_exit},

    {sidr_req_sent, I::abandon, idle},
    {sidr_req_sent, I::sidr_rep, idle, {}, E::sidr_rep_received},
    {sidr_req_sent, I::expiry, idle, {}, E::sidr_req_error},

    {sidr_req_received, I::answer_look_up, idle, A::sidr_rep},
    {sidr_req_received, I::abandon, idle, A::sidr_rep},
    {sidr_req_received, I::abandon_quietly, idle},
};

const Move* find_move(State from, Input input)
{
    for (const Move& move : moves)
        if (move.from == from && move.input == input)
            return &move;
    return nullptr;
}

void check_move(State from, Input input)
{
    const Move* listed = find_move(from, input);
    if (!listed && input == I::abandon_quietly)
        listed = find_move(from, I::abandon);
    const Move move = listed ? *listed : Move{from, input, from};

    End end(from);
    const Micros deadline = end.machine.deadline();
    const Outcome outcome = end.give(input);
    EXPECT_EQ(end.machine.state(), move.to);
    EXPECT_EQ(outcome.send, move.send);
    EXPECT_EQ(outcome.event, move.event);
    if (listed || input < I::abandon)
        EXPECT_EQ(outcome.heeded, listed != nullptr);
    if (!listed)
        EXPECT_EQ(end.machine.deadline(), deadline);
}

void for_each_state(auto&& check)
{
    for (u8 state = 0; state <= number(sidr_req_received); ++state) {
        const Note note("state", state);
        check(static_cast<State>(state));
    }
}

void for_each_input(Input first, auto&& check)
{
    for (u8 input = number(first); input <= number(I::expiry); ++input) {
        const Note note("input", input);
        check(static_cast<Input>(input));
    }
}

} // namespace

TEST(each_input_does_what_the_table_says)
{
    for_each_state([](State from) {
        for_each_input(I::listen, [&](Input input) { check_move(from, input); });
    });
}

TEST(an_abandoned_machine_raises_nothing_and_comes_to_rest)
{
    for_each_state([](State from) {
        for_each_input(I::req, [&](Input input) {
            End end(from);
            EXPECT_EQ(end.give(I::abandon).event, E::none);
            EXPECT_EQ(end.give(input).event, E::none);
            EXPECT_EQ(end.give(I::expiry).event, E::none);
            EXPECT(end.machine.has_ended());
            EXPECT(!end.machine.is_waiting());
            EXPECT(!end.machine.remembers_request());
        });
    });
}

TEST(a_halted_machine_waits_for_nothing)
{
    for_each_state([](State from) {
        End end(from);
        end.run([&](Turn& turn) { return end.machine.halt(turn), true; });
        EXPECT(!end.machine.is_waiting());
        EXPECT_EQ(end.machine.deadline(), never);
    });
}

TEST(another_senders_messages_do_nothing)
{
    for (const State from : {req_received, rep_sent, rep_received, established, dreq_sent})
        for (const Input input :
             {I::mra_of_rep, I::rej, I::rep, I::rtu, I::dreq, I::drep, I::lap}) {
            const Note state_note("state", number(from));
            const Note input_note("input", number(input));
            End end(from);
            Mad mad = end.message(input);
            ids_of(mad).local = End::peer_id + 1;
            EXPECT(!end.machine.is_from_peer(mad));
        }
}

SUITE("proto_transitions");
