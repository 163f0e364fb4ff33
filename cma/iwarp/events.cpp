// SPDX-License-Identifier: GPL-2.0
/// An id's events, from the driver to the consumer's handler.
#include "cma/iwarp/module.hpp"

namespace cmxx::iwarp {

int Id::on_driver_event(iw_cm_id* handle, iw_cm_event* event)
{
    Id& id = of(handle);
    // An error makes most drivers refuse the request. irdma and qedr leave it to time out.
    if (event->event == IW_CM_EVENT_CONNECT_REQUEST)
        return id.admit(*event).status();

    // The driver is not told: it would undo a connection that the stray event did no harm to.
    if (const Result<> recorded = id.record(*event); !recorded)
        log_warning("driver", "dropped an event that is out of order", recorded.status());
    return 0;
}

/// A request is an id from the start, so nothing can fail once the driver has handed it over.
Result<> Id::admit(const iw_cm_event& event)
{
    TRY(require(event.status == 0, EINVAL));
    Ref<Id> request = TRY(create(GFP_ATOMIC, handle_.device, nullptr, nullptr));
    request->handle_.provider_data = event.provider_data;
    request->arrival = Notice::of(event);
    request->keep_details(event);
    request->progress_.lock()->become_request();

    TRY(progress_.lock()->enqueue(*request));
    request.leak();
    schedule();
    return {};
}

Result<> Id::record(const iw_cm_event& event)
{
    auto progress = progress_.lock();
    if (!TRY(progress->report(Notice::of(event))))
        return {};
    if (event.event == IW_CM_EVENT_CONNECT_REPLY)
        keep_details(event);
    schedule();
    return {};
}

void Id::keep_details(const iw_cm_event& event)
{
    // Only an accept or a reject has any. For a reply that is malformed or cut short, siw gives
    // the peer's length and a pointer just above null.
    const bool has_data =
        one_of(event.status, 0, -ECONNREFUSED, -ECONNRESET) && !is_near_null(event.private_data);
    const Bytes data = bytes_at(has_data ? event.private_data : nullptr, event.private_data_len);
    private_data_size_ = copy_into(private_data_, data) ? data.size() : 0;
    if (event.status == 0) {
        handle_.m_local_addr = event.local_addr;
        handle_.m_remote_addr = event.remote_addr;
    }
}

void Id::schedule()
{
    manager->queue.queue(work_, *this);
}

/// One turn at a time, so that a busy listener does not keep a worker to itself.
void Id::run()
{
    Turn turn;
    {
        // Taking the lock waits for the call that raised the event: if that fails, the event is
        // withdrawn. The chores come second, so that a handler may destroy the QP it has lost.
        auto holdings = holdings_.lock();
        turn = progress_.lock()->begin_turn();
        do_chores(*holdings);
    }
    if (turn.request)
        introduce(*share(static_cast<Id&>(*turn.request)));
    else if (turn.notice)
        call_handler(turn.notice);
    else
        return;
    end_turn();
}

/// This is a turn of both ids: destroying either waits for it, and their other events follow it.
void Id::introduce(Id& request)
{
    iw_cm_id& child = request.handle_;
    child.cm_handler = handle_.cm_handler;
    child.context = handle_.context;
    child.tos = handle_.tos;
    child.tos_set = handle_.tos_set;
    child.afonly = handle_.afonly;
    manager->port_mapper.identify(child, handle_);
    request.call_handler(request.arrival);
    request.end_turn();
}

void Id::call_handler(const Notice& notice)
{
    const bool has_data = private_data_size_ && one_of(notice.type, IW_CM_EVENT_CONNECT_REQUEST,
                                                       IW_CM_EVENT_CONNECT_REPLY);
    iw_cm_event event{
        .event = notice.type,
        .status = notice.status,
        .local_addr = handle_.local_addr,
        .remote_addr = handle_.remote_addr,
        .private_data = has_data ? private_data_.data() : nullptr,
        .provider_data = handle_.provider_data,
        .private_data_len = has_data ? private_data_size_ : u8{0},
        .ord = notice.ord,
        .ird = notice.ird,
    };
    if (handle_.cm_handler(&handle_, &event))
        retire();
}

void Id::end_turn()
{
    auto progress = progress_.lock();
    progress->end_turn();
    if (progress->destroyed())
        last_turn_.signal();
    else if (progress->turn_is_due())
        schedule();
}

} // namespace cmxx::iwarp
