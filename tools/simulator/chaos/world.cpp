// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/world.hpp"

#include "tools/simulator/chaos/life.hpp"

namespace cmxx::simulator::chaos {
namespace {

/// Far more than every retry, MRA and queue of a world together.
constexpr Micros longest_run = 100'000 * second;
/// Lives that do not mean to share communication ids begin at least this far apart.
constexpr u32 ids_for_a_life = 1 << 16;

Terms draw_terms(Dice64& dice)
{
    return {.retries = dice.pick<u8>({0, 1, 2, 3, 3, 5, 7, 15}),
            .response_timeout = dice.pick<u8>({10, 14, 16, 18, 20}),
            .packet_lifetime = dice.pick<u8>({8, 12, 16})};
}

} // namespace

Conditions::Conditions(Dice64& dice)
    : has_linux(dice.chance(15)), terms(has_linux ? Terms{} : draw_terms(dice)),
      timeout(proto::from_exponent(terms.response_timeout)), crowded(dice.below(200) == 0),
      nodes(crowded ? 2 : 2 + dice.below(3)),
      calls((crowded ? proto::Pacer::largest_window + 20 : 1) + dice.below(12)),
      restarts(dice.pick({0, 0, 1, 3})), span(timeout * dice.pick({1, 8, 40})),
      longest_flight(timeout * dice.pick({1, 20, 100, 400, 3000}) / 100),
      longest_thought(timeout * dice.pick({1, 50, 400, 3000}) / 100),
      loss_percent(dice.pick({0, 5, 20, 50})), duplicate_percent(dice.pick({0, 10, 40})),
      whim_percent(dice.pick({0, 10, 40})), reuses_qps_early(dice.chance(25)),
      backlog(dice.pick({1, 2, 1024}))
{
    if (dice.chance(20))
        settings.lobby_capacity = 2;
    if (dice.chance(10))
        settings.most_orphans = 1;
}

World::World(u64 seed, Tally& totals, bool traced)
    : dice(seed), conditions(dice), tally(totals), audit(totals), sites(conditions.nodes),
      traced_(traced)
{
    if (conditions.has_linux)
        sites[dice.below(2)].policy = Policy::fixed_timer;
}

World::~World() = default;

void World::run()
{
    if (traced_)
        fmt::print("{} retries of {} us; a packet lives for up to {} us\n",
                   conditions.terms.retries, conditions.timeout, conditions.longest_flight);
    for (u32 node = 0; node < conditions.nodes; ++node)
        boot(node, false);
    for (u32 count = 0; count < conditions.calls; ++count)
        timeline.at(conditions.crowded ? 0 : dice.below(conditions.span), [this] { place_call(); });
    for (u32 count = 0; count < conditions.restarts; ++count)
        timeline.at(dice.below(conditions.span), [this] { crash(dice.below(conditions.nodes)); });
    run_until_quiet();
    audit.check_nobody_waits();

    for (const Site& site : sites)
        site.life->destroy_all();
    run_until_quiet();
    for (const Site& site : sites)
        site.life->check_nothing_is_held();
}

void World::run_until_quiet()
{
    require(timeline.run(timeline.now() + longest_run), "all timers stop");
}

void World::place_call()
{
    const u32 from = conditions.crowded ? 0 : dice.below(conditions.nodes);
    if (Life* life = sites[from].life)
        life->call(conditions.crowded ? 1 : dice.below(conditions.nodes));
}

void World::boot(u32 node, bool with_old_ids)
{
    Site& site = sites[node];
    site.has_reused_ids = with_old_ids;
    if (with_old_ids)
        note(node, Incident::restart_with_old_ids);
    else
        site.first_local_id += site.first_local_id ? ids_for_a_life : 1;
    trace(node, "boots {}", site.policy == Policy::ours ? "our stack" : "the model of Linux");
    Settings settings = conditions.settings;
    settings.first_local_id = site.first_local_id;
    site.life = lives_.emplace_back(std::make_unique<Life>(*this, node, settings)).get();
}

void World::crash(u32 node)
{
    Life* life = std::exchange(sites[node].life, nullptr);
    if (!life)
        return;
    note(node, Incident::restart);
    life->crash();
    // An id may return only when its packets, and those that crossed them, are gone. IBA 12.7.1.
    const bool with_old_ids = dice.chance(30);
    const Micros least = with_old_ids ? 2 * conditions.longest_flight + 1 : 0;
    timeline.at(timeline.now() + least + dice.scattered(conditions.span),
                [this, node, with_old_ids] { boot(node, with_old_ids); });
}

void World::transmit(u32 from, const Packet& packet, Party* author)
{
    trace_packet(from, "sends to", packet);
    if (dice.chance(conditions.loss_percent))
        return note(from, Incident::loss);
    Flight flight{packet, author};
    flight.packet.peer = from;
    for (;;) {
        const Micros delay = dice.scattered(conditions.longest_flight);
        if (delay > conditions.timeout)
            note(from, Incident::delay_past_timeout);
        timeline.at(timeline.now() + delay,
                    [this, to = packet.peer, flight] { arrive(to, flight); });
        if (!dice.chance(conditions.duplicate_percent))
            return;
        note(from, Incident::duplication);
    }
}

void World::arrive(u32 node, const Flight& flight)
{
    Life* life = sites[node].life;
    trace_packet(node, life ? "gets from" : "is down, and misses from", flight.packet);
    if (life)
        life->receive(flight);
}

void World::note(u32 node, Incident incident)
{
    tally.add(incident);
    trace(node, "({})", name_of(incident));
}

void World::print(u32 node, const std::string& text) const
{
    fmt::print("{:5}.{:06}  node {}  {}\n", timeline.now() / second, timeline.now() % second, node,
               text);
}

void World::trace_packet(u32 node, const char* action, const Packet& packet) const
{
    if (!traced_)
        return;
    std::string details;
    if (one_of(packet.attribute, Attribute::req, Attribute::rep, Attribute::dreq))
        details = fmt::format(", QP {}", packet.qpn);
    else if (packet.attribute == Attribute::rej)
        details = fmt::format(", reason {}", packet.reason);
    trace(node, "call {}: {} node {} {} {:#x} > {:#x}{}", packet.call, action, packet.peer,
          name_of(packet.attribute), packet.sender, packet.receiver, details);
}

} // namespace cmxx::simulator::chaos
