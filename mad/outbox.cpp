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

void Outbox::post(Envelope envelope, bool again)
{
    const wire::Attribute attribute = envelope.mad().attribute();
    if (!envelope.post())
        return;
    counters_.add(Traffic::sent, attribute);
    if (again)
        counters_.add(Traffic::resent, attribute);
}

void Outbox::post_all(Batch& batch)
{
    for (Held& held : std::span(batch.packets).first(std::exchange(batch.size, 0)))
        post(std::move(held.envelope), held.again);
}

void Outbox::send(Envelope envelope, bool again)
{
    if (corked_.load()) {
        const auto batch = batch_.lock();
        if (corked_.load()) {
            batch->packets[batch->size++] = {std::move(envelope), again};
            if (batch->size == largest_batch)
                post_all(*batch);
            return;
        }
    }
    post(std::move(envelope), again);
}

void Outbox::cork()
{
    if (corked_.load())
        return;
    const auto batch = batch_.lock();
    if (!batch->closed && !corked_.exchange(true))
        timer_.arm(longest_wait_us);
}

void Outbox::flush()
{
    if (!corked_.load())
        return;
    const auto batch = batch_.lock();
    timer_.cancel();
    post_all(*batch);
    corked_.store(false);
}

void Outbox::close()
{
    batch_.lock()->closed = true;
    flush();
    timer_.cancel_and_wait();
    manager->expiries.flush();
}

} // namespace cmxx::mad
