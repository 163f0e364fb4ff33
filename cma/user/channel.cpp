// SPDX-License-Identifier: GPL-2.0
#include "cma/user/channel.hpp"

#include "cma/user/module.hpp"
#include "kernel/user_memory.hpp"

namespace cmxx::user {

Channel::Channel()
{
    init_waitqueue_head(&readers_);
}

void Channel::close()
{
    while (const auto context = Ref<Context>::share(queue_.lock()->contexts.pop_front())) {
        context->destroy();
        cond_resched();
    }
}

void Channel::append(Queue& queue, Event& event)
{
    queue.events.push_back(event);
    event.owner.events_.push_back(event);
    event.owner.own_events_unread_ += Event::is_programs_own(event.kind);
    ++length_;
}

/// The caller holds both locks.
void Channel::take_off(Event& event)
{
    event.in_channel.unlink();
    event.in_context.unlink();
    event.owner.own_events_unread_ -= Event::is_programs_own(event.kind);
    --length_;
}

void Channel::adopt(Context& context)
{
    Events none;
    adopt(context, none);
}

void Channel::adopt(Context& context, Events& unread)
{
    const bool brings_events = !unread.empty();
    {
        // Commands find the context through the table, and must find it whole.
        const auto slot = manager->contexts.lock(context.handle_);
        context.channel_ = share(*this);
        const auto queue = queue_.lock();
        queue->contexts.push_back(context);
        while (Event* event = unread.pop_front())
            append(*queue, *event);
    }
    if (brings_events)
        wake_up_readers(&readers_);
}

u32 Channel::remove(Context& context, Events& unread)
{
    const auto reading = reading_.lock();
    const auto queue = queue_.lock();
    context.in_channel_.unlink();
    for (Event& event : context.events_) {
        take_off(event);
        unread.push_back(event);
    }
    return context.events_reported_;
}

void Channel::drop_events_of(Group& group)
{
    const auto reading = reading_.lock();
    const auto queue = queue_.lock();
    for (Event& event : group.context.events_) {
        if (event.group == &group) {
            take_off(event);
            deallocate(&event);
        }
    }
}

void Channel::set_listening(Context& listener, bool listening)
{
    const auto queue = queue_.lock();
    listener.listening_ = listening;
}

void Channel::post(Box<Event> event)
{
    append(*queue_.lock(), *event.leak());
    wake_up_readers(&readers_);
}

bool Channel::has_unread(Context& context, u32 kind, int status)
{
    const auto queue = queue_.lock();
    for (const Event& event : context.events_)
        if (event.kind == kind && event.status == status)
            return true;
    return false;
}

void Channel::prepare_to_send(rdma_cm_id& id)
{
    if (__atomic_load_n(&length_, __ATOMIC_RELAXED) == 0) {
        flush();
        return;
    }
    corked_.store(true);
    cmxx_rdma_cork(&id);
}

void Channel::flush()
{
    if (corked_.load() && corked_.exchange(false))
        cmxx_rdma_flush();
}

void Channel::note_read(Event& event)
{
    Context& owner = event.owner;
    const auto queue = queue_.lock();
    take_off(event);
    ++owner.events_reported_;
    if (event.group)
        ++event.group->events_reported;
    if (event.request && owner.listening_)
        cmxx_rdma_backlog_has_room(owner.id_);
}

/// Returns whether there was an event.
Result<bool> Channel::read_first(u64 response, size_t size)
{
    for (;;) {
        auto reading = reading_.lock();
        Event* first = queue_.lock()->events.front();
        if (!first)
            return false;
        Zeroed<rdma_ucm_event_resp> copy;
        first->write(copy);
        if (write_to_user_now(response, copy, size)) {
            note_read(*first);
            const auto event = Box<Event>::adopt(first);
            if (!event->request)
                return true;
            adopt(*event->request);
            reading.unlock();
            // The request came on credit and has left the backlog. Here a full cgroup takes effect.
            ignore(event->request->prepay_event());
            return true;
        }
        reading.unlock();
        TRY(write_to_user(response, copy, size));
        cond_resched();
    }
}

Result<> Channel::read(u64 response, size_t size, bool may_wait)
{
    while (!TRY(read_first(response, size))) {
        flush();
        TRY(require(may_wait, EAGAIN));
        TRY(check(wait_until_nonzero(&readers_, &length_)));
    }
    return {};
}

bool Channel::poll(file& opened, poll_table_struct* table)
{
    poll_wait(&opened, &readers_, table);
    const bool readable = !queue_.lock()->events.empty();
    if (!readable)
        flush();
    return readable;
}

} // namespace cmxx::user
