// SPDX-License-Identifier: GPL-2.0
/// Two machines with fickle consumers, over a link that loses, repeats and reorders.
#include "kernel/memory.hpp"
#include "kunit/mad/proto/end.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

struct Side : End {
    u32 seen(Event event) const { return events[number(event)]; }

    std::array<u8, number(Event::none)> events{};
    std::array<u8, wire::attribute_count> timed_sends{};
    Micros decides_at = never;
    bool gone = false;
    bool was_established = false;
};

struct Flight {
    Micros arrives_at = never;
    Side* to = nullptr;
    Mad mad{};
};

class World {
public:
    /// A fickle consumer may reject, or go away at any time.
    World(u64 seed, u32 loss_percent, bool fickle)
        : random_(seed), loss_percent_(loss_percent), fickle_(fickle)
    {
    }

    void run()
    {
        follow(active, active.give(Input::connect));
        for (u32 steps = 0; step(); ++steps)
            ASSERT(steps < 2000);
    }

    Side active;
    Side passive;

private:
    bool step()
    {
        Flight* first = flights_.data();
        for (Flight& flight : flights_)
            if (flight.arrives_at < first->arrives_at)
                first = &flight;
        Micros next = first->arrives_at;
        for (const Side* side : {&active, &passive})
            next = min(next, min(side->decides_at, side->machine.deadline()));
        if (next == never)
            return false;
        const Micros now = active.now = passive.now = max(next, active.now);

        if (first->arrives_at <= now) {
            first->arrives_at = never;
            arrive(*first->to, Mad(first->mad));
        }
        for (Side* side : {&active, &passive}) {
            if (side->decides_at <= now)
                decide(*side);
            if (side->machine.deadline() <= now)
                poll(*side);
        }
        return true;
    }

    void poll(Side& side)
    {
        const Outcome outcome = side.run([&](Turn& turn) { return side.machine.poll(turn), true; });
        if (outcome.send != Attribute::none)
            EXPECT(++side.timed_sends[index_of(outcome.send)] <= End::retries);
        follow(side, outcome);
    }

    void arrive(Side& side, const Mad& mad)
    {
        Mad answer{};
        if (mad.attribute() == Attribute::req && !side.machine.is_passive()) {
            follow(side, side.run([&](Turn& turn) { return side.machine.begin(mad, turn), true; }));
        } else if (side.machine.is_from_peer(mad)) {
            follow(side, side.receive(mad));
        } else if (mad.attribute() == Attribute::rep) {
            reject_stranger(mad, Reason::invalid_communication_id, answer);
            send(side, answer);
        }
    }

    void decide(Side& side)
    {
        side.decides_at = never;
        const u32 whim = fickle_ ? random_.below(12) : 2;
        if (whim == 0) {
            follow(side, side.give(Input::abandon));
            side.gone = true;
            side.decides_at = never;
            return;
        }
        for (const Input input :
             {whim == 1 ? Input::reject : Input::accept, Input::confirm, Input::confirm_disconnect,
              // Either may disconnect, and often both do.
              Input::disconnect})
            if (const Outcome outcome = side.give(input); outcome.heeded)
                return follow(side, outcome);
    }

    void follow(Side& side, const Outcome& outcome)
    {
        side.was_established |= side.machine.state() == State::established;
        if (outcome.event != Event::none) {
            EXPECT(!side.gone);
            EXPECT_EQ(++side.events[number(outcome.event)], 1);
        }
        if (!side.gone && side.decides_at == never)
            side.decides_at = side.now + random_.below(random_.below(8) ? 50'000 : 8'000'000);
        if (outcome.send == Attribute::none)
            return;
        Mad mad = outcome.send == Attribute::req   ? captured::req
                  : outcome.send == Attribute::rep ? captured::rep
                                                   : Mad{};
        side.machine.stamp(outcome.send, captured::guid, mad);
        EXPECT(is_well_formed(mad));
        send(side, mad);
    }

    void send(const Side& from, const Mad& mad)
    {
        u32 copies = random_.below(100) < loss_percent_ ? 0 : random_.below(5) ? 1 : 2;
        for (Flight& flight : flights_)
            if (copies && flight.arrives_at == never) {
                --copies;
                flight.arrives_at = from.now + random_.below(random_.below(4) ? 1000 : 200'000);
                flight.to = &from == &active ? &passive : &active;
                flight.mad = mad;
            }
    }

    Random random_;
    u32 loss_percent_;
    bool fickle_;
    std::array<Flight, 24> flights_;
};

void for_each_seed(u32 loss_percent, bool fickle, auto&& check)
{
    for (u64 seed = 1; seed <= 400; ++seed) {
        const Note note("seed", seed);
        const auto world = MUST(Box<World>::make(GFP_KERNEL, seed, loss_percent, fickle));
        world->run();
        for (const Side* side : {&world->active, &world->passive}) {
            ASSERT(side->machine.has_ended());
            ASSERT(!side->machine.is_waiting());
        }
        if (world->passive.was_established)
            EXPECT(world->active.was_established);
        check(world->active, world->passive);
    }
}

} // namespace

TEST(willing_consumers_connect_once_and_both_hear_of_the_end)
{
    for_each_seed(15, false, [](const Side& active, const Side& passive) {
        EXPECT(active.was_established);
        for (const Side* side : {&active, &passive}) {
            EXPECT(side->seen(Event::dreq_received) || side->seen(Event::drep_received));
            EXPECT(side->seen(Event::timewait_exit));
        }
    });
}

TEST(whatever_happens_both_ends_come_to_rest)
{
    u32 connected = 0;
    u32 refused = 0;
    u32 timed_out = 0;
    for (const u32 loss_percent : {0, 30, 80})
        for_each_seed(loss_percent, true, [&](const Side& active, const Side& passive) {
            connected += passive.was_established;
            refused += active.seen(Event::rej_received);
            timed_out += active.seen(Event::req_error) + passive.seen(Event::rep_error);
        });
    EXPECT(connected && refused && timed_out);
}

SUITE("proto_bad_link");
