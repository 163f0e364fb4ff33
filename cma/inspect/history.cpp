// SPDX-License-Identifier: GPL-2.0
#include "cma/inspect/history.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;
using abi::Phase;
using Counts = Traffic::Counts;

/// By State. `idle` stands for those in which the history knows better.
constexpr std::array phases_of_states{
    Phase::idle,
    Phase::resolving_address,
    Phase::address_resolved,
    Phase::resolving_route,
    Phase::route_resolved,
    Phase::idle,
    Phase::idle,
    Phase::bound,
    Phase::listening,
    Phase::device_removed,
    Phase::idle,
    Phase::resolving_address,
    Phase::address_resolved,
};
static_assert(phases_of_states.size() == number(State::service_resolved) + 1);

bool is_open(Phase phase)
{
    return one_of(phase, Phase::established, Phase::disconnecting);
}

void count(Id& id, u64 Counts::* counter)
{
    Namespace::of(id.network()).traffic.add(id.port().transport, counter);
}

Cause cause_of(Id& id, const rdma_cm_event& event)
{
    switch (event.event) {
    case RDMA_CM_EVENT_ADDR_ERROR:
        return event.status == -ETIMEDOUT ? Cause::no_neighbour : Cause::no_route;
    case RDMA_CM_EVENT_ADDR_CHANGE:
        return Cause::address_changed;
    default:
        return id.backend().cause_of(id, event);
    }
}

} // namespace

Id& History::id() const
{
    return owner_of(&Id::history, const_cast<History&>(*this));
}

Phase History::phase() const
{
    const State state = id().state.get();
    return one_of(state, State::connect, State::disconnect) ? phase_.load()
                                                            : phases_of_states[number(state)];
}

bool History::is_passive() const
{
    return phase_.load() != Phase::idle && !id().binding.hook.linked();
}

void History::move_to(Phase phase)
{
    // A look-up leaves nothing behind that could be closed.
    if (is_open(phase_.exchange(phase)) && !is_open(phase) && !id().is_datagram())
        count(id(), &Counts::closed);
}

void History::on_connect()
{
    began_ = precise_now();
    phase_.store(Phase::requesting);
    count(id(), &Counts::connects);
}

void History::on_accepted_by_peer()
{
    Traffic& traffic = Namespace::of(id().network()).traffic;
    traffic.add(id().port().transport, &Counts::connected);
    traffic.add_connect_time(id().port().transport, age());
}

void History::on_failure()
{
    if (const Phase phase = phase_.load(); !is_open(phase) && phase != Phase::disconnected)
        phase_.replace(phase, Phase::failed);
}

void History::on_accepted()
{
    // Nobody confirms the answer to a look-up.
    if (!id().is_datagram()) {
        if (!phase_.replace(Phase::offered, Phase::accepted))
            phase_.replace(Phase::replied, Phase::established);
    } else if (phase_.replace(Phase::offered, Phase::established)) {
        count(id(), &Counts::accepted);
    }
}

void History::on_refusal(int status)
{
    if (one_of(phase_.load(), Phase::offered, Phase::replied))
        record(status, Cause::refused_by_owner);
    on_failure();
}

void History::on_destroy()
{
    call_ = abi::Call::destroy;
    if (phase() == Phase::offered)
        record(0, Cause::refused_by_owner);
    else if (one_of(phase(), Phase::requesting, Phase::awaiting_decision, Phase::replied,
                    Phase::accepted))
        record(0, Cause::abandoned, {.holds_handler = true});
    move_to(Phase::disconnected);
}

void History::on_event(const rdma_cm_event& event)
{
    switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
    case RDMA_CM_EVENT_MULTICAST_JOIN:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
        return;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        phase_.store(Phase::offered);
        return count(id(), &Counts::requests);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        phase_.store(Phase::replied);
        return on_accepted_by_peer();
    case RDMA_CM_EVENT_ESTABLISHED:
        phase_.store(Phase::established);
        return is_passive() ? count(id(), &Counts::accepted) : on_accepted_by_peer();
    case RDMA_CM_EVENT_DISCONNECTED:
        if (event.status == -ETIMEDOUT)
            record(event.status, Cause::no_disconnect_answer, {.holds_handler = true});
        return move_to(Phase::disconnected);
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        // A bind that fails may have left the device again, so there may be no back end to ask.
        record(0, Cause::device_removed);
        return move_to(Phase::failed);
    default:
        // An older kernel's enum lacks it, so it cannot be a case.
        if (event.event != RDMA_CM_EVENT_ADDRINFO_RESOLVED)
            on_bad_news(event);
    }
}

void History::on_bad_news(const rdma_cm_event& event)
{
    // Whoever blamed a cause has also said whether the connection survives.
    if (std::exchange(is_explained_, false))
        return;
    record(event.status, cause_of(id(), event), {.holds_handler = true});
    if (event.event != RDMA_CM_EVENT_ADDR_CHANGE && phase_.load() != Phase::idle)
        move_to(Phase::failed);
}

void History::on_failed_call(int status)
{
    if (!std::exchange(is_explained_, false))
        record(status, Cause::call_failed);
}

void History::blame(int status, Cause cause, const Circumstances& circumstances)
{
    // The first to blame is the closest to the cause.
    if (!std::exchange(is_explained_, true))
        record(status, cause, circumstances);
}

void History::record(int status, Cause cause, const Circumstances& circumstances)
{
    Incident incident;
    abi::Failure& failure = incident.record;
    if (!manager->roster.describe(id(), failure, incident.owner))
        return;
    if (circumstances.local)
        failure.local = endpoint_of(*circumstances.local);
    if (circumstances.remote)
        failure.remote = endpoint_of(*circumstances.remote);
    if (circumstances.device)
        set_text(failure.device, ib_device_name(circumstances.device));
    if (circumstances.other)
        incident.other = *circumstances.other;
    if (circumstances.holds_handler)
        describe_sends(id(), failure);
    failure.waited = age();
    failure.count = 1;
    failure.status = status;
    failure.cause =
        status == -ENOMEM && cause != Cause::refused_by_owner ? Cause::no_memory : cause;
    failure.call = call_;
    Namespace::of(id().network()).journal.add(incident, precise_now());
}

} // namespace cmxx::cma
