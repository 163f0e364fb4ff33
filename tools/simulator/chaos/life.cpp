// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/life.hpp"

namespace cmxx::simulator::chaos {

Life::Life(World& world, u32 node, const Settings& settings)
    : TickingHost(world.timeline, world.dice, world.sites[node].policy, settings), world_(world),
      dice_(world.dice), node_(node), site_(world.sites[node]), ours_(site_.policy == Policy::ours)
{
}

void Life::receive(const Flight& flight)
{
    // Even a request that is never offered gets an id, and can be answered under it.
    if (site_.has_reused_ids && flight.packet.receiver == 0)
        world_.audit.call(flight.packet.call).shares_id = true;
    arriving_ = &flight;
    stack_->receive(flight.packet);
    arriving_ = nullptr;
}

void Life::crash()
{
    stack_ = {};
    for (Party* party : parties_)
        if (party) {
            party->remembered_until = 0;
            leave(*party);
        }
}

void Life::destroy_all()
{
    for (Party* party : parties_)
        if (party && party->phase != Phase::gone)
            perform(*party, Verb::destroy);
}

void Life::check_nothing_is_held() const
{
    if (const char* held = stack_->leftover())
        throw Violation(std::string("in the end nobody holds ") + held);
}

void Life::send(const Packet& packet)
{
    Party* author = find(packet.author);
    world_.transmit(node_, packet, author);
    if (ours_)
        world_.audit.on_send(author, packet, clock());
}

void Life::offer(Id id, u32 call)
{
    world_.trace(node_, "call {}: is offered as id {}", call, id);
    Party& party = join(world_.audit.call(call), id);
    world_.audit.on_offer(party, clock());
    plan(party);
    ++unread_;
    after_thought([this] {
        --unread_;
        stack_->on_backlog_room();
    });
}

void Life::raise(Id id, Event event)
{
    Party* party = find(id);
    world_.trace(node_, "call {}: id {} is told {}", party ? party->call.number : 0, id,
                 name_of(event));
    if (!party)
        throw Violation("events come in order");
    world_.audit.on_event(*party, event, arriving_, clock());
    plan(*party);
}

void Life::on_shortage(Shortage shortage)
{
    world_.tally.add(shortage);
    world_.trace(node_, "(no room in {})", name_of(shortage));
}

Party& Life::join(Call& call, Id id)
{
    Party& party = world_.audit.new_party(call, node_, id, ours_);
    parties_.resize(max<size_t>(parties_.size(), id + 1));
    parties_[id] = &party;
    call.shares_id |= site_.has_reused_ids;
    if (!call.is_look_up)
        take_qp(party);
    return party;
}

/// The lowest number that is free, as an adapter with few QPs would give.
void Life::take_qp(Party& party)
{
    std::vector<Micros>& quiet_at = site_.qp_quiet_at;
    const Micros now = world_.timeline.now();
    const Micros soon_enough = world_.conditions.reuses_qps_early ? never - 1 : now;
    auto found = std::ranges::find_if(quiet_at, [&](Micros at) { return at <= soon_enough; });
    if (found == quiet_at.end()) {
        found = quiet_at.insert(found, 0);
    } else {
        party.took_qp_early = *found > now;
        world_.note(node_,
                    party.took_qp_early ? Incident::qp_used_again_early : Incident::qp_used_again);
    }
    *found = never;
    party.qpn = static_cast<u32>(found - quiet_at.begin()) + 1;
}

void Life::leave(Party& party)
{
    if (std::exchange(party.phase, Phase::gone) != Phase::gone && party.qpn)
        site_.qp_quiet_at[party.qpn - 1] =
            world_.timeline.now() + world_.conditions.longest_flight + 1;
}

void Life::call(u32 peer)
{
    call_with(stack_->create(), peer);
}

Party& Life::call_with(Id id, u32 peer)
{
    const bool is_look_up = ours_ && dice_.chance(15);
    Party& party = join(world_.audit.new_call(world_.conditions.terms, is_look_up), id);
    party.call.caller = &party;
    perform(party, is_look_up ? Verb::look_up : Verb::connect, peer);
    return party;
}

void Life::call_again(Party& party)
{
    party.remembered_until = 0;
    leave(party);
    Party& next = call_with(party.id, dice_.below(world_.conditions.nodes));
    if (party.has_new_id)
        return;
    world_.note(node_, Incident::id_used_again);
    party.call.shares_id = next.call.shares_id = true;
}

void Life::after_thought(std::function<void()> action)
{
    world_.timeline.at(world_.timeline.now() + dice_.scattered(world_.conditions.longest_thought),
                       [this, action = std::move(action)] {
                           if (stack_)
                               action();
                       });
}

void Life::plan(Party& party)
{
    after_thought([this, &party, plan = ++party.plan] {
        if (party.plan == plan && party.phase != Phase::gone)
            act(party);
    });
}

void Life::act(Party& party)
{
    if (dice_.chance(world_.conditions.whim_percent))
        perform(party, whim(party));
    else if (ours_ && party.phase == Phase::idle && dice_.chance(party.has_new_id ? 80 : 10))
        call_again(party);
    else if (const auto verb = next_step(party))
        perform(party, *verb);
}

/// Empty while it is for the stack to say something.
std::optional<Verb> Life::next_step(const Party& party)
{
    switch (party.phase) {
    case Phase::idle:
        return Verb::destroy;
    case Phase::holding_request:
        return Verb::accept;
    case Phase::holding_reply:
        return Verb::confirm;
    case Phase::holding_look_up:
        return Verb::answer_look_up;
    case Phase::holding_disconnect:
        return Verb::confirm_disconnect;
    case Phase::connected:
        return dice_.chance(40) ? std::optional(Verb::disconnect) : std::nullopt;
    default:
        return std::nullopt;
    }
}

/// Many of these are refused, and must then change nothing.
Verb Life::whim(const Party& party)
{
    using enum Verb;
    if (!ours_)
        return dice_.pick({reject, disconnect, destroy});
    const bool is_caller = party.call.caller == &party;
    // Data comes only from a peer that has taken this id's reply.
    const bool may_get_data = !is_caller && party.partner->partner == &party;
    return dice_.pick({accept, confirm, reject, acknowledge, acknowledge_later, disconnect,
                       confirm_disconnect, answer_look_up, destroy, is_caller ? start_over : drop,
                       may_get_data ? assume_established : destroy});
}

void Life::perform(Party& party, Verb verb, u32 peer)
{
    const Phase before = party.phase;
    const auto next = after(before, verb);
    world_.trace(node_, "call {}: id {} does {}{}", party.call.number, party.id, name_of(verb),
                 next ? "" : ", out of turn");
    if (next == Phase::gone)
        leave(party);
    else
        party.enter(next.value_or(before));

    const bool done = stack_->perform(party.id, verb,
                                      {.peer = peer,
                                       .call = party.call.number,
                                       .qpn = party.qpn,
                                       .terms = party.call.terms,
                                       .service_timeout = dice_.pick<u8>({8, 16, 20, 24})});
    // The DREQ that retires a stale connection may be waiting for the window, unseen.
    require(done == next.has_value() || (next && verb == Verb::disconnect),
            "a verb works exactly when the events so far allow it");
    if (ours_ && done)
        world_.tally.add(verb);
    else if (ours_)
        world_.tally.add(Incident::verb_refused);

    party.has_new_id |= done && verb == Verb::start_over;
    const bool answers = one_of(before, Phase::holding_request, Phase::holding_look_up) &&
                         one_of(party.phase, Phase::idle, Phase::gone) && verb != Verb::drop;
    if (answers && world_.conditions.settings.most_orphans == Settings{}.most_orphans)
        party.remembered_until = clock() + proto::Machine::memory;
    if (party.phase != Phase::gone)
        plan(party);
}

} // namespace cmxx::simulator::chaos
