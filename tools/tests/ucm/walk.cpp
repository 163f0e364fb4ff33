// SPDX-License-Identifier: GPL-2.0
/// Which command comes next, and what the events say.
#include "walk.hpp"

#include <sys/mman.h>

#include "programs.hpp"

namespace cmxx::ucm {
namespace {

constexpr size_t most_ids = 10;

/// Few, so that ids meet. They differ between seeds because TCP remembers connections.
std::vector<uint16_t> ports_for(uint32_t seed)
{
    const uint16_t first = 10000 + seed % 4000 * 4;
    return {first, static_cast<uint16_t>(first + 1), static_cast<uint16_t>(first + 2), 0};
}

} // namespace

Walk::Walk(uint32_t seed, QueuePairs& queue_pairs, Coverage& coverage)
    : dice_(seed), queue_pairs_(queue_pairs), coverage_(coverage), ports_(ports_for(seed)),
      transcript_(ports_)
{
}

std::string Walk::run(unsigned steps)
{
    while (steps--)
        step();
    end();
    return transcript_.text();
}

void Walk::step()
{
    if (ids_.size() < 3 || (ids_.size() < most_ids && dice_.chance(12))) {
        create();
        return;
    }
    if (dice_.below(400) == 0) {
        reopen(dice_.below(channels_.size()));
        return;
    }
    Id& id = dice_.among(ids_);
    if (dice_.chance(70))
        advance(id);
    else
        stray(id);
    // The rest of the time, commands meet unread events.
    if (dice_.chance(60))
        read_events(dice_.below(channels_.size()));
}

/// What a sensible program might do next.
void Walk::advance(Id& id)
{
    const auto listeners = std::ranges::count(ids_, Stage::listening, &Id::stage);
    const bool serves = dice_.chance(listeners < 2 ? 75 : 8);
    const bool may_join = id.qp_type == IBV_QPT_UD && dice_.chance(35);
    switch (id.stage) {
    case Stage::idle:
        if (dice_.chance(20))
            return set_option(id);
        return serves || dice_.chance(20) ? bind(id, local_address(id)) : resolve(id);
    case Stage::bound:
        if (may_join)
            return id.groups.size() > dice_.below(3) ? leave(id) : join(id);
        return serves ? listen(id) : resolve(id);
    case Stage::resolved:
        if (may_join)
            return id.groups.size() > dice_.below(3) ? leave(id) : join(id);
        if (dice_.chance(20))
            return set_path(id);
        if (dice_.chance(40))
            set_id_option(id, RDMA_OPTION_ID_ACK_TIMEOUT, 1 + dice_.below(10));
        return resolve_route(id);
    case Stage::routed:
        return connect(id);
    case Stage::requested:
        return dice_.chance(85) ? accept(id, true) : reject(id);
    case Stage::responded:
        return dice_.chance(90) ? accept(id, false) : reject(id);
    case Stage::accepted:
        return dice_.chance(50) ? notify(id) : describe_qp(id);
    case Stage::established:
        if (id.qp_type == IBV_QPT_UD && dice_.chance(50))
            return destroy(id);
        return dice_.chance(50) ? disconnect(id) : describe_qp(id);
    case Stage::disconnected:
        return id.has_short_timewait ? await_timewait(id) : disconnect(id);
    case Stage::finished:
        return destroy(id);
    case Stage::listening:
    case Stage::resolving:
    case Stage::connecting:
        return dice_.chance(4) ? destroy(id) : read_events(id.channel);
    }
}

/// Any command, in any state.
void Walk::stray(Id& id)
{
    constexpr std::array moves{&Walk::query,       &Walk::query,       &Walk::query,
                               &Walk::query,       &Walk::query,       &Walk::destroy,
                               &Walk::describe_qp, &Walk::describe_qp, &Walk::migrate,
                               &Walk::resolve,     &Walk::listen,      &Walk::join,
                               &Walk::leave,       &Walk::leave,       &Walk::set_option,
                               &Walk::connect,     &Walk::reject,      &Walk::resolve_route,
                               &Walk::set_path,    &Walk::disconnect,  &Walk::notify};
    const uint32_t choice = dice_.below(moves.size() + 3);
    if (choice < moves.size())
        (this->*moves[choice])(id);
    else if (choice == moves.size())
        accept(id, dice_.chance(50));
    else if (choice == moves.size() + 1)
        bind(id, dice_.chance(50) ? odd_address() : local_address(id));
    else
        issue(id, dice_.pick({Command::get_option, Command{1000}, Command{~0U}}),
              rdma_ucm_set_option{});
}

/// Events for different ids come in no promised order, so it reads them all and sorts them by id.
void Walk::read_events(size_t channel)
{
    Reply reply{0, choose_flaw(), {}};
    // Whether these fail depends on a timewait's end. The scenarios have them.
    if (reply.flaw == Flaw::unwritable || reply.flaw == Flaw::other_channel)
        reply.flaw = Flaw::none;
    // One draw, however many reads there are.
    const Dice32 before(dice_.word());
    std::vector<Response> events;
    while (reply) {
        dice_ = before;
        Response response;
        const rdma_ucm_get_event command{pointer_to(&response)};
        reply.error =
            write(channel, Command::get_event, bytes_of(command),
                  {sizeof(command), sizeof(Event), sizeof(command), offsetof(Event, reserved)},
                  reply.flaw);
        if (reply)
            events.push_back(response);
    }
    std::ranges::stable_sort(events, {}, [](const Response& each) { return each.event.uid; });
    for (const Response& response : events)
        on_event(channel, response);
    if (reply.error != EAGAIN)
        record(Command::get_event, fmt::format("channel {}", channel), reply);
}

void Walk::read_all_channels()
{
    for (size_t channel = 0; channel < channels_.size(); ++channel)
        read_events(channel);
}

void Walk::on_event(size_t channel, const Response& response)
{
    const Event& event = response.event;
    const EventKind kind = kind_of(event);
    Id* id = find(event.uid);
    if (!id) {
        transcript_.note(fmt::format("  {} for unknown uid {}", name_of(kind), event.uid));
        return;
    }
    if (kind == EventKind::timewait_exit) {
        ++id->timewait_exits;
        return;
    }
    const bool is_datagram = id->qp_type == IBV_QPT_UD;
    const auto group = std::ranges::find(id->groups, event.uid, &Named::name);
    const bool has_handle = kind == EventKind::connect_request ||
                            event.id == (group == id->groups.end() ? id->handle : group->handle);
    transcript_.note(fmt::format("  channel {} #{}{} {}", channel, event.uid,
                                 has_handle ? "" : " with another's handle",
                                 transcript_.event(response, is_datagram)));
    ++coverage_["get_event ok"];
    ++coverage_[fmt::format("{}{}", name_of(kind), is_datagram ? " datagram" : "")];
    if (kind == EventKind::rejected)
        ++coverage_[fmt::format("REJECTED {}", static_cast<int>(event.status))];

    switch (kind) {
    case EventKind::connect_request:
        ids_.push_back(
            {{++last_name_, event.id}, channel, id->port_space, id->qp_type, Stage::requested});
        ids_.back().local = id->local;
        break;
    case EventKind::addr_resolved:
        id->stage = std::max(id->stage, Stage::resolved);
        break;
    case EventKind::route_resolved:
        id->stage = std::max(id->stage, Stage::routed);
        break;
    case EventKind::addr_error:
        if (id->stage == Stage::resolving)
            id->stage = dice_.pick({Stage::bound, Stage::finished});
        break;
    case EventKind::connect_response:
        id->stage = std::max(id->stage, Stage::responded);
        break;
    case EventKind::established:
        id->stage = Stage::established;
        id->may_have_failed = false;
        break;
    case EventKind::disconnected:
        id->stage = Stage::disconnected;
        break;
    case EventKind::multicast_join:
        break;
    default:
        id->stage = Stage::finished;
    }
}

void Walk::await_timewait(Id& id)
{
    careful_ = true;
    disconnect(id);
    const Dice32 before(dice_.word());
    read_all_channels();
    while (!id.timewait_exits && channels_[id.channel].await_event(2000))
        read_events(id.channel);
    dice_ = before;
    careful_ = false;
    transcript_.note(fmt::format("  #{} has had {} TIMEWAIT_EXIT", id.name, id.timewait_exits));
    coverage_["TIMEWAIT_EXIT"] += id.timewait_exits;
}

void Walk::reopen(size_t channel)
{
    const auto is_here = [&](const Id& id) { return id.channel == channel; };
    if (std::ranges::any_of(ids_, [&](const Id& id) { return is_here(id) && would_block(id); }))
        return;
    channels_[channel].reopen();
    settle();
    ids_.remove_if(is_here);
    transcript_.note(fmt::format("close channel {}", channel));
    ++coverage_["close"];
}

void Walk::end()
{
    careful_ = true;
    const auto is_ready = [&](const Id& id) { return !would_block(id); };
    while (!ids_.empty()) {
        read_all_channels();
        const auto ready = std::ranges::find_if(ids_, is_ready);
        // With no listener or request left, no connect is still waiting.
        Id& next = ready == ids_.end() ? ids_.front() : *ready;
        next.stage = Stage::finished;
        destroy(next);
    }
    queue_pairs_.release_all();
    settle();
}

/// iw_cm makes a destroy or a disconnect wait for the answer to the id's connect.
bool Walk::would_block(const Id& id) const
{
    return queue_pairs_.is_iwarp() && id.stage == Stage::connecting;
}

/// Deliberate: withdrawn-request. Rejecting such an id, as a failed accept also does, leaves Linux
/// repeating its REQ or REP, and a destroy then waits for that to end.
bool Walk::awaits_answer(const Id& id) const
{
    return !queue_pairs_.is_iwarp() && id.qp_type != IBV_QPT_UD &&
           (id.stage == Stage::connecting || id.stage == Stage::accepted);
}

/// For a group's name, the id that has joined it.
Walk::Id* Walk::find(uint64_t name)
{
    const auto found = std::ranges::find_if(ids_, [&](const Id& id) {
        return id.name == name || std::ranges::count(id.groups, name, &Named::name);
    });
    return found == ids_.end() ? nullptr : &*found;
}

void run_walks(uint32_t first_seed, uint32_t count, unsigned steps)
{
    QueuePairs queue_pairs;
    Coverage coverage;
    // Timers run on while a page comes from the host.
    check(mlockall(MCL_CURRENT), "locking memory");
    for (uint32_t seed = first_seed; seed < first_seed + count; ++seed) {
        fmt::print("seed {}\n{}", seed, Walk(seed, queue_pairs, coverage).run(steps));
        fflush(stdout);
    }
    fmt::print("coverage\n");
    for (const auto& [what, times] : coverage)
        fmt::print("{}: {}\n", what, times);
}

} // namespace cmxx::ucm
