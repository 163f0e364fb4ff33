// SPDX-License-Identifier: GPL-2.0
/// What takes more than one move: retries, duplicates, crossings and memories.
#include "kunit/mad/proto/end.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

/// 4.096 µs x 2^24.
constexpr Micros service_time = 68'719'476;

void check_retries(State state, Attribute attribute, Micros timeout)
{
    End end(state);
    const Micros start = end.now;
    u32 retries = 0;
    Micros last = 0;
    for (Outcome outcome = end.wait(); outcome.again; outcome = end.wait()) {
        EXPECT_EQ(outcome.send, attribute);
        if (++retries == 1)
            EXPECT(end.now - start < timeout / 4);
        last = end.now - start;
    }
    EXPECT_EQ(retries, End::retries);
    EXPECT_EQ(last, End::retries * timeout);
    EXPECT_EQ(end.now - start, (End::retries + 1) * timeout);
}

void expect_reject(const End& end, Subject subject, u32 local_id, Reason reason)
{
    const Mad mad = end.stamped(Attribute::rej);
    EXPECT_EQ(mad.as<wire::Reject>().subject, number(subject));
    EXPECT_EQ(mad.as<wire::Reject>().local_id, local_id);
    EXPECT_EQ(mad.as<wire::Reject>().reason, number(reason));
}

} // namespace

TEST(retries_begin_early_and_end_when_a_fixed_timers_would)
{
    check_retries(State::req_sent, Attribute::req, End::request_timeout);
    check_retries(State::rep_sent, Attribute::rep, End::reply_timeout);
    check_retries(State::dreq_sent, Attribute::dreq, End::request_timeout);
    check_retries(State::sidr_req_sent, Attribute::sidr_req, End::request_timeout);
}

TEST(a_dreq_is_retried_after_its_consumer_has_gone)
{
    End end(State::established);
    end.give(Input::abandon);
    EXPECT_EQ(end.wait().send, Attribute::dreq);
    end.give(Input::drep);
    EXPECT(!end.machine.is_waiting());
}

TEST(an_mra_that_was_not_provoked_is_honoured_in_full)
{
    for (const State state : {State::mra_req_received, State::mra_rep_received}) {
        End end(state);
        const Micros start = end.now;
        EXPECT(end.wait().again);
        EXPECT(end.now - start >= service_time);
        end.give(Input::expiry);
        EXPECT(end.now - start >= (End::retries + 1) * service_time);
    }
}

TEST(a_loss_after_an_early_mra_does_not_cost_its_service_time)
{
    End end(State::rep_sent);
    end.wait();
    EXPECT_EQ(end.give(Input::mra_of_rep).event, Event::mra_received);
    const Micros acknowledged = end.now;
    EXPECT_EQ(end.wait().send, Attribute::rep);
    EXPECT(end.now - acknowledged < End::reply_timeout);
    end.give(Input::expiry);
    EXPECT(end.now - acknowledged >= service_time);
}

TEST(a_peer_that_answers_each_retry_with_an_mra_gets_linuxs_time_and_no_more)
{
    End end(State::req_sent);
    const Micros start = end.now;
    u32 retries = 0;
    u32 events = 0;
    for (; end.wait().again; ++retries)
        events += end.give(Input::mra_of_req).event == Event::mra_received;
    EXPECT_EQ(events, 1);
    EXPECT_EQ(retries, End::retries);
    EXPECT(end.now - start >= End::retries * service_time);
    EXPECT(end.now - start < (End::retries + 2) * service_time);
}

TEST(a_delayed_mra_waits_for_a_duplicate)
{
    End end(State::req_received);
    const auto delay = [&](Turn& turn) { return end.machine.acknowledge(22, false, turn); };
    EXPECT_EQ(end.run(delay).send, Attribute::none);
    EXPECT_EQ(end.give(Input::req).send, Attribute::mra);
    const Mad mad = end.stamped(Attribute::mra);
    EXPECT_EQ(mad.as<wire::Acknowledgement>().service_timeout, 22);
    EXPECT_EQ(mad.as<wire::Acknowledgement>().subject, number(Subject::req));
    EXPECT_EQ(mad.header.transaction_id, captured::req.header.transaction_id);
}

TEST(a_rejection_is_repeated_while_the_request_is_remembered)
{
    End end(State::req_received);
    end.give(Input::reject);
    end.give(Input::abandon);
    const Micros rejected = end.now;
    EXPECT_EQ(end.give(Input::req).send, Attribute::rej);
    expect_reject(end, Subject::req, 0, Reason::consumer);

    Mad other = captured::req;
    other.as<wire::ConnectRequest>().starting_psn = 1;
    EXPECT(!end.machine.is_from_peer(other));

    end.wait();
    EXPECT_EQ(end.now - rejected, Machine::memory);
    EXPECT(!end.machine.is_from_peer(captured::req));
}

TEST(a_request_that_is_dropped_is_not_remembered)
{
    End end(State::req_received);
    end.give(Input::abandon_quietly);
    EXPECT(!end.machine.is_from_peer(captured::req));
}

TEST(a_late_duplicate_leaves_a_connection_alone_and_is_stale_after_it)
{
    End end(State::rep_sent);
    end.give(Input::rtu);
    EXPECT_EQ(end.give(Input::req).send, Attribute::none);
    EXPECT_EQ(end.machine.state(), State::established);
    end.give(Input::dreq);
    end.give(Input::confirm_disconnect);
    EXPECT_EQ(end.give(Input::req).send, Attribute::rej);
    expect_reject(end, Subject::req, 0, Reason::stale_connection);
}

TEST(a_reply_that_was_rejected_as_stale_is_not_taken_later)
{
    for (const State state : {State::req_sent, State::mra_req_received}) {
        End end(state);
        Mad reply = end.message(Input::rep);
        EXPECT(!end.machine.has_disowned(reply));
        end.machine.disown(reply.as<wire::ConnectReply>());
        EXPECT(!end.machine.is_from_peer(reply));
        EXPECT(end.machine.has_disowned(reply));
        EXPECT_EQ(end.wait().send, Attribute::req);

        ids_of(reply).local = End::peer_id + 1;
        EXPECT(!end.machine.has_disowned(reply));
        EXPECT_EQ(end.receive(reply).event, Event::rep_received);
        EXPECT_EQ(end.machine.remote_id(), End::peer_id + 1);
    }
}

TEST(giving_up_after_a_stale_reply_names_the_request_and_not_that_sender)
{
    End end(State::req_sent);
    end.machine.disown(end.message(Input::rep).as<wire::ConnectReply>());
    EXPECT_EQ(end.give(Input::abandon).send, Attribute::rej);
    EXPECT_EQ(addressee(end.stamped(Attribute::rej)), 0);
}

TEST(a_look_ups_answer_is_repeated)
{
    End end(State::sidr_req_received);
    end.give(Input::abandon);
    EXPECT_EQ(end.give(Input::sidr_req).send, Attribute::sidr_rep);
    const Mad mad = end.stamped(Attribute::sidr_rep);
    EXPECT_EQ(addressee(mad), ids_of(captured::sidr_req).local);
    EXPECT_EQ(mad.as<wire::ServiceReply>().status, number(wire::ServiceStatus::rejected));
}

TEST(a_rejection_says_what_it_is_about)
{
    struct Row {
        State state;
        Subject subject;
        u32 local_id;
        Reason reason;
    };
    for (const Row& row : {Row{State::req_sent, Subject::other, End::own_id, Reason::timeout},
                           Row{State::req_received, Subject::req, 0, Reason::consumer},
                           Row{State::mra_req_sent, Subject::req, End::own_id, Reason::consumer},
                           Row{State::rep_received, Subject::rep, End::own_id, Reason::consumer},
                           Row{State::rep_sent, Subject::other, End::own_id, Reason::consumer}}) {
        const Note note("state", number(row.state));
        End end(row.state);
        end.give(Input::abandon);
        expect_reject(end, row.subject, row.local_id, row.reason);
    }
}

TEST(a_crossed_dreq_is_answered_when_it_comes_again)
{
    End end(State::dreq_sent);
    EXPECT_EQ(end.give(Input::dreq).event, Event::dreq_received);
    EXPECT(!end.machine.is_waiting());
    const Outcome repeated = end.give(Input::dreq);
    EXPECT_EQ(repeated.send, Attribute::drep);
    EXPECT_EQ(repeated.event, Event::none);
    EXPECT_EQ(end.stamped(Attribute::drep).header.transaction_id,
              captured::dreq.header.transaction_id);
}

TEST(a_crossed_dreq_is_answered_at_once_without_a_consumer)
{
    End end(State::established);
    end.give(Input::abandon);
    EXPECT_EQ(end.give(Input::dreq).send, Attribute::drep);
}

TEST(a_dreq_for_another_qp_is_ignored)
{
    End end(State::established);
    Mad mad = end.message(Input::dreq);
    mad.as<wire::DisconnectRequest>().remote_qpn = 1;
    EXPECT(!end.receive(mad).heeded);
    EXPECT_EQ(end.machine.state(), State::established);
}

TEST(timewait_lasts_for_the_ack_timeout)
{
    End end(State::timewait);
    EXPECT_EQ(end.machine.agreement().ack_timeout, 16);
    EXPECT_EQ(end.machine.deadline() - end.now, 268'435);
}

TEST(an_xrc_target_leaves_without_disconnecting)
{
    End end;
    Mad request = captured::xrc_req;
    ids_of(request).local = End::peer_id;
    end.run([&](Turn& turn) { return end.machine.begin(request, turn), true; });
    end.give(Input::accept);
    end.give(Input::rtu);
    ASSERT_EQ(end.machine.state(), State::established);
    EXPECT_EQ(end.give(Input::abandon).send, Attribute::none);
    EXPECT(!end.machine.is_waiting());
}

TEST(a_lap_is_taken_once_until_the_path_has_migrated)
{
    End end(State::established);
    EXPECT_EQ(end.give(Input::lap).event, Event::lap_received);
    EXPECT_EQ(end.give(Input::lap).event, Event::none);
    EXPECT(!end.give(Input::rej).heeded);
    EXPECT_EQ(end.give(Input::acknowledge).send, Attribute::mra);
    EXPECT_EQ(end.machine.lap_state(), LapState::mra_sent);
    EXPECT_EQ(end.give(Input::lap).send, Attribute::mra);
    EXPECT_EQ(end.stamped(Attribute::mra).as<wire::Acknowledgement>().subject,
              number(Subject::other));
}

TEST(an_id_that_answered_a_request_can_be_used_again)
{
    for (const Input use : {Input::listen, Input::connect}) {
        End end(State::req_received);
        end.give(Input::reject);
        ASSERT(end.give(use).heeded);
        const State state = end.machine.state();
        EXPECT(!end.machine.remembers_request());
        end.now += Machine::memory;
        end.run([&](Turn& turn) { return end.machine.poll(turn), true; });
        EXPECT_EQ(end.machine.state(), state);
    }
}

TEST(exponents_cover_their_sums)
{
    EXPECT_EQ(from_exponent(0), millisecond);
    EXPECT_EQ(from_exponent(24), service_time);
    EXPECT_EQ(from_exponent(255), from_exponent(31));
    EXPECT_EQ(ack_timeout(13, 15), 16);
    EXPECT_EQ(ack_timeout(12, 15), 15);
    EXPECT_EQ(ack_timeout(18, 15), 19);
    EXPECT_EQ(ack_timeout(31, 31), 31);
}

SUITE("proto_conversations");
