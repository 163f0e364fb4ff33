// SPDX-License-Identifier: GPL-2.0
/// The network, and the invariants.
#include "tools/simulator/node.hpp"

namespace cmxx::simulator {
namespace {

constexpr u32 receive_queue_size = 512;
/// 16 times 4.608 s.
constexpr Micros linux_gives_up_after = 73'728 * millisecond;
constexpr Micros longest_run = 10'000 * second;

} // namespace

Node::Node(World& world, u32 number, Policy policy)
    : TickingHost(world.timeline, world.dice, policy, {}), world_(world), scenario_(world.scenario),
      number_(number)
{
}

void Node::send(const Packet& packet)
{
    audit_send(packet);
    sending_until_ = max(sending_until_, world_.timeline.now()) + scenario_.costs.send;
    if (packet.peer >= scenario_.nodes || world_.dice.chance(scenario_.loss_percent))
        return;
    Packet received = packet;
    received.peer = number_;
    world_.timeline.at(sending_until_ + scenario_.costs.flight,
                       [&to = world_.nodes[packet.peer], received] { to.arrive(received); });
}

void Node::arrive(const Packet& packet)
{
    if (number_ == 0 && world_.timeline.now() < scenario_.outage)
        return;
    if (receiver_.jobs() == receive_queue_size)
        ++world_.outcome.overflows;
    else
        receiver_.add(scenario_.costs.receive, [this, packet] { stack_->receive(packet); });
}

Node::Record& Node::record(Id id)
{
    records_.resize(max<size_t>(records_.size(), id + 1));
    return records_[id];
}

void Node::audit_send(const Packet& packet)
{
    ++world_.outcome.mads;
    if (!one_of(packet.attribute, Attribute::req, Attribute::rep, Attribute::dreq))
        return;
    Record& sender = record(packet.author);
    if (std::exchange(sender.last_asked, packet.attribute) != packet.attribute) {
        sender.first_sent = clock();
        sender.sends = 0;
    }
    world_.outcome.retries += sender.sends > 0;
    world_.require(sender.sends++ <= Terms{}.retries, "retries stay within the number advertised");
}

void Node::audit_event(Id id, Event event)
{
    if (event == Event::rtu_received)
        world_.require(served_.insert(record(id).call).second, "a request is connected once");
    if (one_of(event, Event::req_error, Event::dreq_error)) {
        const Micros waited = clock() - record(id).first_sent;
        world_.outcome.soonest_give_up = min(world_.outcome.soonest_give_up, waited);
        world_.require(waited >= linux_gives_up_after, "nothing is given up sooner than by Linux");
    }
}

void Node::check_at_rest()
{
    world_.require(awaited_ == 0 && stack_->is_at_rest(), "no id is left waiting");
}

Outcome simulate(const Scenario& scenario, Pairing pairing, u64 seed)
{
    World world{.scenario = scenario, .dice = Dice64(seed), .nodes = {}};
    for (u32 number = 0; number < scenario.nodes; ++number) {
        const bool serves = scenario.all_to_all ? number % 2 == 0 : number == 0;
        world.nodes.emplace_back(world, number, serves ? pairing.server : pairing.client);
    }
    for (Node& node : world.nodes)
        node.start();
    world.require(world.timeline.run(longest_run), "all timers stop");
    for (Node& node : world.nodes)
        node.check_at_rest();
    return world.outcome;
}

} // namespace cmxx::simulator
