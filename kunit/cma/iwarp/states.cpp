// SPDX-License-Identifier: GPL-2.0
/// Every call and every driver event, in every state.
#include "kunit/cma/iwarp/fakes.hpp"

namespace cmxx::test {
namespace {

constexpr auto request = IW_CM_EVENT_CONNECT_REQUEST;
constexpr auto reply = IW_CM_EVENT_CONNECT_REPLY;
constexpr auto up = IW_CM_EVENT_ESTABLISHED;
constexpr auto half_close = IW_CM_EVENT_DISCONNECT;
constexpr auto close = IW_CM_EVENT_CLOSE;
constexpr auto nonsense = static_cast<iw_cm_event_type>(7);
constexpr iw_cm_event_type none{};

template <iw_cm_id* (Bench::*Make)()> iw_cm_id* just(Bench& bench)
{
    return (bench.*Make)();
}

iw_cm_id* listening(Bench& bench)
{
    return bench.listening();
}

iw_cm_id* closing(Bench& bench)
{
    iw_cm_id* id = bench.established();
    bench.driver.raise(id, half_close);
    return id;
}

iw_cm_id* closed(Bench& bench)
{
    iw_cm_id* id = bench.established();
    bench.driver.raise(id, close);
    bench.consumer.has_handled(2);
    return id;
}

struct Row {
    const char* name;
    iw_cm_id* (*make)(Bench&);
    bool may_start;
    bool may_answer;
    bool describes_qp;
    /// What the consumer is told of a reply, an establishment and a close.
    std::array<iw_cm_event_type, 3> told;
    /// What a destroy asks of the driver at once.
    int stops, rejects, resets;
};

constexpr Row rows[] = {
    {"idle", just<&Bench::idle>, true, false, true, {none, none, none}, 0, 0, 0},
    {"listening", listening, false, false, false, {none, none, none}, 1, 0, 0},
    {"requested", just<&Bench::requested>, false, true, true, {none, none, none}, 0, 1, 0},
    {"accepting", just<&Bench::accepting>, false, false, true, {none, up, close}, 0, 0, 0},
    {"connecting", just<&Bench::connecting>, false, false, true, {reply, none, reply}, 0, 0, 0},
    {"established", just<&Bench::established>, false, false, true, {none, none, close}, 0, 0, 1},
    {"closing", closing, false, false, false, {none, none, close}, 0, 0, 0},
    {"closed", closed, false, false, true, {none, none, none}, 0, 0, 0},
};

/// Runs `check` on a new id in each state.
void in_every_state(auto check)
{
    for (const Row& row : rows) {
        const Note note(row.name);
        auto bench = MUST(Bench::make());
        OwnedId id(row.make(*bench));
        iw_cm_id* raw = id;
        bench->driver.hold(raw);
        check(row, *bench, id);
        id.destroy();
        // Ends a handshake, if one was left.
        bench->driver.raise(raw, close);
    }
}

int outcome(bool allowed)
{
    return allowed ? 0 : -EINVAL;
}

void expect_told(Bench& bench, iw_cm_id* id, iw_cm_event_type event, iw_cm_event_type told)
{
    const Note note("event", event);
    const int before = bench.consumer.handled.load();
    EXPECT_EQ(bench.driver.raise(id, event), 0);
    ASSERT(bench.consumer.has_handled(before + (told != none)));
    EXPECT_EQ(bench.consumer.seen[before].event.event, told);
}

} // namespace

TEST(only_an_idle_id_listens)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        const int before = bench.driver.listens.load();
        EXPECT_EQ(iw_cm_listen(id, 1), outcome(row.may_start));
        EXPECT_EQ(bench.driver.listens.load() - before, row.may_start);
    });
}

TEST(only_an_idle_id_connects)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        const int before = bench.driver.connects.load();
        EXPECT_EQ(connect(id), outcome(row.may_start));
        EXPECT_EQ(bench.driver.connects.load() - before, row.may_start);
    });
}

TEST(only_a_request_is_accepted)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        const int before = bench.driver.accepts.load();
        EXPECT_EQ(accept(id), outcome(row.may_answer));
        EXPECT_EQ(bench.driver.accepts.load() - before, row.may_answer);
    });
}

TEST(only_a_request_is_rejected_and_only_once)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        EXPECT_EQ(iw_cm_reject(id, nullptr, 0), outcome(row.may_answer));
        EXPECT_EQ(iw_cm_reject(id, nullptr, 0), -EINVAL);
        id.destroy();
        EXPECT_EQ(bench.driver.rejects.load(), row.may_answer);
    });
}

TEST(only_an_established_id_disconnects_and_only_once)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        EXPECT_EQ(iw_cm_disconnect(id, 0), outcome(row.make != listening));
        EXPECT_EQ(iw_cm_disconnect(id, 1), outcome(row.make != listening));
        EXPECT_EQ(bench.driver.graceful_closes.load(), row.resets);
        EXPECT_EQ(bench.driver.abrupt_closes.load(), 0);
    });
}

TEST(qp_attributes_depend_on_both_states)
{
    in_every_state([](const Row& row, Bench&, OwnedId& id) {
        for (u32 state = IB_QPS_RESET; state <= IB_QPS_ERR; ++state) {
            const Note note("QP state", state);
            const bool early = one_of(state, IB_QPS_INIT, IB_QPS_RTR);
            const bool known = row.describes_qp && (early || state == IB_QPS_RTS);
            ib_qp_attr attributes{};
            attributes.qp_state = static_cast<ib_qp_state>(state);
            int mask = -1;
            EXPECT_EQ(iw_cm_init_qp_attr(id, &attributes, &mask), outcome(known));
            if (!known)
                continue;
            EXPECT_EQ(mask, early ? IB_QP_STATE | IB_QP_ACCESS_FLAGS : 0);
            EXPECT_EQ(attributes.qp_access_flags,
                      early ? IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE : 0);
        }
    });
}

TEST(destroy_undoes_what_the_state_holds)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        const int stops_before = bench.driver.stopped_listens.load();
        id.destroy();
        EXPECT_EQ(bench.driver.stopped_listens.load() - stops_before, row.stops);
        EXPECT_EQ(bench.driver.rejects.load(), row.rejects);
        EXPECT_EQ(bench.driver.abrupt_closes.load(), row.resets);
    });
}

TEST(each_event_is_passed_on_once_or_dropped)
{
    constexpr std::array events{reply, up, close};
    for (size_t i = 0; i < events.size(); ++i)
        in_every_state([&](const Row& row, Bench& bench, OwnedId& id) {
            expect_told(bench, id, events[i], row.told[i]);
            expect_told(bench, id, events[i], none);
        });
}

TEST(half_closes_and_nonsense_are_never_passed_on)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        expect_told(bench, id, nonsense, none);
        expect_told(bench, id, half_close, none);
        expect_told(bench, id, close, row.told[2]);
    });
}

TEST(only_a_listener_takes_requests)
{
    in_every_state([](const Row& row, Bench& bench, OwnedId& id) {
        const int before = bench.consumer.handled.load();
        bench.consumer.reaction = [](iw_cm_id*, const iw_cm_event&) { return -ECONNABORTED; };
        EXPECT_EQ(bench.driver.request(id), outcome(row.make == listening));
        EXPECT(bench.consumer.has_handled(before + (row.make == listening)));
    });
}

TEST(no_event_follows_destroy)
{
    in_every_state([](const Row&, Bench& bench, OwnedId& id) {
        iw_cm_id* gone = id;
        const int before = bench.consumer.handled.load();
        id.destroy();
        for (const iw_cm_event_type event : {request, reply, up, half_close, close})
            EXPECT_EQ(bench.driver.raise(gone, event), outcome(event != request));
        EXPECT(bench.consumer.has_handled(before));
    });
}

SUITE("iw_cm_states");

} // namespace cmxx::test
