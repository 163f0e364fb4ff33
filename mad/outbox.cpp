// SPDX-License-Identifier: GPL-2.0
#include "mad/outbox.hpp"

#include "mad/module.hpp"

namespace cmxx::mad {

Outbox::Outbox(Counters& counters) : counters_(counters)
{
    PreciseTimer::bind<&Outbox::timer_, &Outbox::on_timer>(*this);
    init_work(&overdue_, [](work_struct* work) { owner_of(&Outbox::overdue_, *work).flush(); });
}

void Outbox::on_timer()
{
    // A failed send may free an address handle, which not every driver can do in a softirq.
    manager->expiries.queue(overdue_);
}

void Outbox::feed_device(Queue& queue)
{
    if (queue.size() == queue.held)
        return;
    const u32 most =
        arrivals_.is_flooded(coarse_now())
            ? min(most_at_device_in_flood + queue.size() / queued_for_one_more, most_at_device)
            : most_at_device;
    while (queue.size() > queue.held && (queue.at_device < most || queue.closed)) {
        if (Envelope(&queue.pop()).post())
            ++queue.at_device;
        else
            counters_.add(SendFailure::not_posted);
    }
}

void Outbox::send(Envelope envelope, bool again, u32 most_before)
{
    const auto queue = queue_.lock();
    const u32 alike = queue->count_like(envelope.buffer());
    if (alike >= most_queued_for_one || queue->size() >= (alike ? most_before : most_queued)) {
        counters_.add(Drop::overload);
        return;
    }
    const wire::Attribute attribute = envelope.mad().attribute();
    queue->push(envelope.leak());
    counters_.add(Traffic::sent, attribute);
    if (again)
        counters_.add(Traffic::resent, attribute);
    if (corked_.load() && ++queue->held < largest_batch)
        return;
    queue->held = 0;
    feed_device(*queue);
}

void Outbox::on_sent()
{
    const auto queue = queue_.lock();
    --queue->at_device;
    feed_device(*queue);
}

void Outbox::on_request()
{
    arrivals_.on_request(coarse_now());
}

void Outbox::cork()
{
    if (corked_.load())
        return;
    const auto queue = queue_.lock();
    if (!queue->closed && !corked_.exchange(true))
        timer_.arm(longest_wait_us);
}

void Outbox::flush()
{
    if (!corked_.load())
        return;
    const auto queue = queue_.lock();
    timer_.cancel();
    corked_.store(false);
    queue->held = 0;
    feed_device(*queue);
}

void Outbox::close()
{
    {
        const auto queue = queue_.lock();
        queue->closed = true;
        feed_device(*queue);
    }
    flush();
    timer_.cancel_and_wait();
    manager->expiries.flush();
}

} // namespace cmxx::mad
