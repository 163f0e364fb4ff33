// SPDX-License-Identifier: GPL-2.0
/// An open /dev/infiniband/rdma_cm: a program's ids and the queue of their events.
#pragma once

#include "cma/user/context.hpp"
#include "kernel/account.hpp"

namespace cmxx::user {

/// Each event is on its context's list too, so nothing here looks at other ids' events.
class Channel : public Counted<Channel> {
public:
    using Events = List<Event, &Event::in_channel>;

    Channel();
    /// Destroys its ids.
    void close();

    /// Makes the context this channel's, with the events that it brings.
    void adopt(Context& context, Events& unread);
    void adopt(Context& context);
    /// Takes the context and its events off. Returns how many had been read.
    u32 remove(Context& context, Events& unread);
    void drop_events_of(Group& group);

    void set_listening(Context& listener, bool listening);
    void post(Box<Event> event);
    bool has_unread(Context& context, u32 kind, int status);

    /// Before a command that sends. A program with unread events is about to send more, so the
    /// packets wait until it has run out of them.
    void prepare_to_send(rdma_cm_id& id);

    /// Copies the next event to the program. It stays queued if that fails.
    Result<> read(u64 response, size_t size, bool may_wait);
    bool poll(file& opened, poll_table_struct* table);

    /// Pays for its events.
    Account account;

private:
    struct Queue {
        Events events;
        List<Context, &Context::in_channel_> contexts;
    };

    void append(Queue& queue, Event& event);
    void take_off(Event& event);
    Result<bool> read_first(u64 response, size_t size);
    void note_read(Event& event);
    void flush();

    /// Keeps the first event in place while it is copied, which can take as long as the program
    /// likes. Posting an event does not need it.
    Mutex reading_{lock_class<"rdma_ucm.reading">};
    Guarded<Queue, TaskSpinLock> queue_{lock_class<"rdma_ucm.channel">};
    /// The queue's length, which sleepers read without the lock.
    unsigned length_ = 0;
    Atomic<bool> corked_;
    wait_queue_head readers_;
};

} // namespace cmxx::user
