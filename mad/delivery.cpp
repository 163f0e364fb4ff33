// SPDX-License-Identifier: GPL-2.0
/// How a connection's events reach its consumer: in order, one at a time, and none after destroy.
///
/// A prompt consumer is called straight from the receive callback when nothing is queued before.
/// Every other event waits on the connection's list for its work item.
#include "mad/events.hpp"
#include "mad/module.hpp"
#include "mad/refusals.hpp"

namespace cmxx::mad {

using proto::Event;

void Connection::set_prompt()
{
    const auto guard = lock_.lock();
    prompt_ = true;
}

/// The caller holds the lock.
void Connection::post(Box<Notice> notice)
{
    notices_.push_back(*notice.leak());
    if (courier_ == Courier::nobody)
        hand_over();
}

/// Passes the job of delivering to the work item, if there is anything to deliver.
void Connection::hand_over()
{
    courier_ = notices_.empty() ? Courier::nobody : Courier::work;
    if (courier_ == Courier::work)
        manager->events.queue(work_, *this);
}

void Connection::resume()
{
    const auto guard = lock_.lock();
    hand_over();
}

void Connection::run()
{
    Box<Notice> notice;
    {
        Sequel sequel;
        const auto guard = lock_.lock();
        // Any step halts the machine of a closing port.
        if (route_.peer && route_.port().is_closing())
            step(Stimulus([](Machine&, Turn&) { return true; }), {}, sequel);
        if (courier_ != Courier::work)
            return;
        notice = Box<Notice>::adopt(notices_.pop_front());
        courier_ = notice ? Courier::handler : Courier::nobody;
    }
    if (Notice* next = notice.get())
        deliver(*next, std::move(notice), true);
}

/// `owned` holds `notice` unless that is on the stack.
void Connection::deliver(Notice& notice, Box<Notice> owned, bool may_block)
{
    current_ = &notice;
    may_block_ = may_block;
    const bool is_request = one_of(notice.event, Event::req_received, Event::sidr_req_received);
    const int verdict = is_request ? offer_request(notice) : call_handler(notice, nullptr);

    const bool later = is_request && one_of(verdict, static_cast<int>(CMXX_REQUEST_PARKED),
                                            static_cast<int>(CMXX_REQUEST_RETRY_BLOCKING));
    if (later && put_off(notice, owned))
        return;
    if (notice.seat.has_place)
        notice.seat.lobby->leave();
    if (later) {
        route_.port().counters.add(Drop::overload);
        report_refusal(owned ? *owned : notice, CMXX_REFUSED_OVERLOAD);
    }
    // Linux's consumers return ENOMEM to have a request dropped, so that its sender tries again.
    if (end_delivery(verdict != 0))
        destroy(later || verdict == -ENOMEM ? Unanswered::drop : Unanswered::reject);
}

void Connection::report_refusal(const Notice& notice, cmxx_refusal_reason reason)
{
    // A closing port's peers no longer hold their GID table entries.
    const RcuSection rcu;
    if (!route_.port().is_closing())
        mad::report_refusal(route_.port(), notice.packet, route_.peer->key().source, reason);
}

int Connection::call_handler(Notice& notice, ib_cm_id* listener)
{
    EventSource source;
    {
        const auto guard = lock_.lock();
        if (route_.port().is_closing() && notice.packet)
            return listener ? -ENODEV : 0;
        source = {route_, machine_.agreement(), listener};
    }
    ConsumerEvent event(notice.event, notice.packet, source);
    return id.cm_handler(&id, &event.get());
}

int Connection::offer_request(Notice& notice)
{
    {
        const auto guard = lock_.lock();
        // Its sender may have given up while it waited.
        if (!machine_.awaits_decision())
            return -ECONNABORTED;
        prompt_ = false;
    }
    const Listener::Visit listener({id.device, id.service_id});
    if (!listener) {
        trace_icm_no_listener_err(&id);
        report_refusal(notice, CMXX_REFUSED_NO_LISTENER);
        ignore(act({}, [](Machine& machine, Turn& turn) {
            return machine.reject(wire::Reason::invalid_service_id, turn) ||
                   machine.answer_look_up(wire::ServiceStatus::unsupported, turn);
        }));
        return -ECONNREFUSED;
    }
    if (!may_block_ && !listener->is_prompt())
        return CMXX_REQUEST_RETRY_BLOCKING;
    id.cm_handler = listener->id().cm_handler;
    id.context = listener->id().context;
    return call_handler(notice, &listener->id());
}

int Connection::enter(cmxx_lobby& lobby)
{
    Seat& seat = current_->seat;
    // While it waited, another listener may have taken over the address.
    const Ref<cmxx_lobby> earlier = std::exchange(seat.lobby, {});
    if (std::exchange(seat.has_place, false)) {
        if (earlier.get() == &lobby)
            return 0;
        earlier->leave();
    }
    if (lobby.try_enter())
        return 0;
    const auto guard = lock_.lock();
    // Listeners that nobody reads must not use up the allowance that the others depend on.
    if (lobby.is_crowded() || (pending_ && pending_->is_half_used())) {
        route_.port().counters.add(Drop::overload);
        return -ENOMEM;
    }
    seat.lobby = share(lobby);
    return CMXX_REQUEST_PARKED;
}

/// Puts a request back at the head of the list, to be offered again. Fails when there is no room.
bool Connection::put_off(Notice& notice, Box<Notice>& owned)
{
    if (!owned) {
        owned = Box<Notice>::adopt(allocate<Notice>(GFP_KERNEL));
        if (!owned)
            return false;
        owned->event = notice.event;
        owned->packet = std::move(notice.packet);
        owned->seat.lobby = std::move(notice.seat.lobby);
    }
    using Seating = cmxx_lobby::Seating;
    const auto guard = lock_.lock();
    Seat& seat = owned->seat;
    const Seating seating = seat.lobby ? seat.lobby->seat(seat, *this) : Seating::placed;
    if (seating == Seating::full)
        return false;
    notices_.push_front(*owned.leak());
    if (seating == Seating::seated)
        courier_ = Courier::suspended;
    else
        hand_over();
    return true;
}

/// Returns whether the caller must destroy the id.
bool Connection::end_delivery(bool refused)
{
    const auto guard = lock_.lock();
    offered_ = true;
    settle_pending();
    if (destroyer_)
        std::exchange(destroyer_, nullptr)->signal();
    if (!refused || destroyed_) {
        hand_over();
        return false;
    }
    courier_ = Courier::suspended;
    return true;
}

} // namespace cmxx::mad
