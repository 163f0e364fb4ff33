// SPDX-License-Identifier: GPL-2.0
/// The program on each node: one thread, which takes its events in order.
#include "tools/simulator/node.hpp"

namespace cmxx::simulator {
namespace {

/// How far apart the nodes of a cluster begin.
constexpr Micros start_spread = 10 * millisecond;

} // namespace

void Node::later(Micros cost, std::function<void()> call)
{
    // A program's speed wavers by a quarter either way.
    program_.add(cost * (75 + world_.dice.below(51)) / 100, std::move(call));
}

void Node::start()
{
    const u32 servers = scenario_.all_to_all ? number_ : min(number_, 1);
    if (servers == 0)
        return;
    awaited_ = servers * scenario_.connections;
    program_.add(scenario_.nodes > 2 ? world_.dice.below(start_spread) : 0, [] {});
    program_.add((awaited_ + scenario_.dead_calls) * scenario_.costs.prepare, [] {});
    for (u32 count = 0; count < scenario_.dead_calls; ++count)
        call(scenario_.nodes);
    for (u32 count = 0; count < awaited_; ++count)
        call(count % servers);
    program_.add(scenario_.client_pause, [] {});
}

void Node::call(u32 peer)
{
    later(scenario_.costs.connect, [this, peer] {
        const Id id = stack_->create();
        const u32 serial = ++world_.serial;
        stack_->perform(id, Verb::connect, {.peer = peer, .call = serial, .qpn = serial});
        Record& made = record(id);
        made.calling = true;
        made.dead = peer == scenario_.nodes;
    });
}

void Node::offer(Id id, u32 call)
{
    record(id).call = call;
    ++unread_;
    later(scenario_.costs.call, [this] {
        --unread_;
        stack_->on_backlog_room();
    });
    answer(id, Barrier::requests, scenario_.costs.accept + scenario_.accept_delay);
}

void Node::answer(Id id, Barrier kind, Micros cost)
{
    withheld_.push_back(id);
    if (scenario_.barrier == kind && withheld_.size() < scenario_.connections)
        return;
    for (const Id each : std::exchange(withheld_, {})) {
        if (kind == Barrier::requests) {
            later(cost,
                  [this, each] { stack_->perform(each, Verb::accept, {.qpn = ++world_.serial}); });
            continue;
        }
        later(cost, [this, each] {
            stack_->perform(each, Verb::confirm_disconnect, {});
            stack_->perform(each, Verb::destroy, {});
        });
    }
}

void Node::raise(Id id, Event event)
{
    audit_event(id, event);
    const Micros cost = scenario_.costs.call;
    switch (event) {
    case Event::mra_received:
    case Event::timewait_exit:
        break;
    case Event::rtu_received:
        later(cost, [] {});
        break;
    case Event::rep_received:
        later(cost, [this, id] {
            stack_->perform(id, Verb::confirm, {});
            record(id).open = true;
            ++world_.outcome.established;
            finish_call(id, false);
        });
        break;
    case Event::dreq_received:
        answer(id, Barrier::disconnects, 2 * cost);
        break;
    default:
        later(cost, [this, id, failed = event != Event::drep_received] {
            stack_->perform(id, Verb::destroy, {});
            record(id).open = false;
            finish_call(id, failed);
        });
    }
}

void Node::finish_call(Id id, bool failed)
{
    if (record(id).dead)
        return;
    world_.outcome.failed += failed;
    if (!std::exchange(record(id).calling, false))
        return;
    world_.outcome.elapsed = world_.timeline.now();
    if (--awaited_ > 0 || !scenario_.disconnects || std::exchange(closing_, true))
        return;
    for (Id each = 1; each < records_.size(); ++each)
        if (records_[each].open) {
            records_[each].calling = true;
            ++awaited_;
            later(scenario_.costs.call,
                  [this, each] { stack_->perform(each, Verb::disconnect, {}); });
        }
}

} // namespace cmxx::simulator
