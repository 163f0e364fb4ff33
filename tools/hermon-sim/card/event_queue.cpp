// SPDX-License-Identifier: GPL-2.0
#include "card/event_queue.hpp"

#include "card/hca.hpp"

namespace cmxx::sim {

using prm::EqState;

prm::Eqe queue_event(prm::EventType type, u32 number)
{
    prm::Eqe event{};
    event.type = type;
    event.queue.number = number;
    return event;
}

EventQueue::EventQueue(Hca& hca, u32 number, const prm::EqContext& context)
    : hca_(hca), number_(number), context_(context),
      ring_(hca.protection.open_queue(context.pages, context.page_offset), context.log_entries,
            context.producer_counter)
{
    insist(context.vector < limits::vectors, Violation::format, "there is no vector {}",
           context.vector);
    insist(!context.collapsed, Violation::format, "collapsed queues are not modelled");
    context_.status = prm::RingStatus::ok;
}

void EventQueue::push(const prm::Eqe& event)
{
    if (context_.status != prm::RingStatus::ok)
        return;
    try {
        hca_.eqs.locate(number_);
        insist(context_.ignore_overrun || ring_.unread(context_.consumer_counter) < ring_.size(),
               Violation::overrun, "all {} entries are unread", ring_.size());
        ring_.push(event);
        interrupt_if_armed();
    } catch (const Refusal& refusal) {
        hca_.board.report(fmt::format("EQ {:#x}", number_), refusal);
        context_.status = ring_status_after(refusal);
        hca_.raise(queue_event(prm::EventType::eq_overrun, number_));
    }
}

void EventQueue::ring(prm::EqDoorbell doorbell)
{
    context_.consumer_counter = u32{doorbell.consumer_counter};
    if (!doorbell.arm)
        return;
    if (context_.state != EqState::always_armed)
        context_.state = EqState::armed;
    if (ring_.unread(context_.consumer_counter))
        interrupt_if_armed();
}

void EventQueue::interrupt_if_armed()
{
    if (context_.state == EqState::armed)
        context_.state = EqState::fired;
    else if (context_.state != EqState::always_armed)
        return;
    hca_.board.pci.interrupt(context_.vector);
}

prm::EqContext EventQueue::query() const
{
    prm::EqContext context = context_;
    context.producer_counter = ring_.producer();
    return context;
}

} // namespace cmxx::sim
