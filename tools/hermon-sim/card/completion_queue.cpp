// SPDX-License-Identifier: GPL-2.0
#include "card/completion_queue.hpp"

#include "card/hca.hpp"

namespace cmxx::sim {
namespace {

using prm::CqState;

constexpr size_t max_delayed = 64;

Buffer buffer_of(const Hca& hca, const prm::CqContext& context)
{
    return hca.protection.open_queue(context.pages, context.page_offset);
}

} // namespace

CompletionQueue::CompletionQueue(Hca& hca, u32 number, const prm::CqContext& context)
    : hca_(hca), number_(number), context_(context), events_(hca.eqs.get(context.eqn)),
      ring_(buffer_of(hca, context), context.log_entries, context.producer_counter),
      delay_(hca.board.slot.scheduler, [this] { write_oldest_delayed(); })
{
    insist(!context.collapsed, Violation::format, "collapsed queues are not modelled");
    hca.check_uar(context.uar);
    hca.check_doorbell_record(context.doorbell_record, sizeof(prm::CqDoorbellRecord));
    context_.status = prm::RingStatus::ok;
    context_.last_solicited_counter = ring_.producer();
}

void CompletionQueue::push(const prm::Cqe& completion, bool solicited)
{
    const Duration latency = hca_.board.latency();
    if (delayed_.empty() && latency == Duration{}) {
        write(completion, solicited);
        return;
    }
    delayed_.push_back({completion, solicited});
    if (delayed_.size() > max_delayed)
        write_oldest_delayed();
    else if (!delay_.pending())
        delay_.start(latency);
}

void CompletionQueue::write_oldest_delayed()
{
    write(delayed_.front().completion, delayed_.front().solicited);
    delayed_.pop_front();
    // A backlog shares one latency, or it would grow without end.
    if (delayed_.empty())
        delay_.cancel();
    else
        delay_.start(hca_.board.latency() / delayed_.size());
}

void CompletionQueue::settle()
{
    while (!delayed_.empty())
        write_oldest_delayed();
}

u32 CompletionQueue::unread() const
{
    return ring_.unread(
        hca_.board.load<prm::CqDoorbellRecord>(context_.doorbell_record).consumer_counter);
}

void CompletionQueue::write(const prm::Cqe& completion, bool solicited)
{
    if (is_broken())
        return;
    try {
        hca_.cqs.locate(number_);
        insist(context_.ignore_overrun || unread() < ring_.size(), Violation::overrun,
               "all {} entries are unread", ring_.size());
        ring_.push(completion);
    } catch (const Refusal& refusal) {
        hca_.board.report(fmt::format("CQ {:#x}", number_), refusal);
        context_.status = ring_status_after(refusal);
        const bool overrun = context_.status == prm::RingStatus::overrun;
        if (overrun)
            increment(hca_.diagnostics.cq_overruns);
        prm::Eqe event = queue_event(prm::EventType::cq_error, number_);
        event.queue.cq_error = overrun ? prm::CqError::overrun : prm::CqError::access_violation;
        hca_.raise(event);
        return;
    }

    hca_.board.slot.counters.add("completions");
    if (solicited)
        context_.last_solicited_counter = ring_.producer();
    if (context_.state == CqState::armed ||
        (context_.state == CqState::armed_solicited && solicited))
        notify();
}

void CompletionQueue::notify()
{
    context_.state = CqState::fired;
    context_.last_notified_counter = ring_.producer();
    events_->push(queue_event(prm::EventType::completion, number_));
}

void CompletionQueue::ring(u32 uar, const prm::CqDoorbell& doorbell)
{
    insist(uar == context_.uar, Violation::ownership, "CQ {:#x} belongs to UAR {:#x}", number_,
           context_.uar);
    const prm::Notify wish = doorbell.notify;
    insist(one_of(wish, prm::Notify::next, prm::Notify::solicited), Violation::format,
           "CQ {:#x} has no doorbell command {}", number_, wish);

    // The driver has yet to see the last event, and will arm the queue again when it has.
    if (context_.state == CqState::fired && arm_sequence_ == u8{doorbell.sequence})
        return;
    arm_sequence_ = doorbell.sequence;

    const bool any = wish == prm::Notify::next || context_.state == CqState::armed;
    context_.state = any ? CqState::armed : CqState::armed_solicited;
    const u32 since_wanted = any ? 0 : ring_.unread(context_.last_solicited_counter);
    if (ring_.unread(doorbell.consumer_counter) > since_wanted)
        notify();
}

void CompletionQueue::resize(const prm::CqContext& wanted)
{
    settle();
    insist(!is_broken(), Violation::ownership, "CQ {:#x} is in error", number_);
    const u32 waiting = unread();
    insist(waiting < ring_.size() && waiting < 1ULL << wanted.log_entries,
           Verdict{Violation::overrun, prm::Status::bad_size},
           "CQ {:#x} has {} unread entries, too many to resize", number_, waiting);

    const ReportRing next(buffer_of(hca_, wanted), wanted.log_entries, ring_.producer() + 1);
    prm::Cqe marker{};
    marker.is_send = 1;
    marker.special = prm::SpecialCompletion::resized;
    ring_.push(marker);
    ring_ = next;

    // Every unread entry moves up by one.
    context_.last_solicited_counter = context_.last_solicited_counter + 1;
    context_.log_entries = wanted.log_entries + 0U;
    context_.page_offset = u32{wanted.page_offset};
    prm::overwrite(context_.pages, wanted.pages);
}

void CompletionQueue::moderate(const prm::CqContext& wanted)
{
    context_.moderation_period = wanted.moderation_period;
    context_.moderation_count = wanted.moderation_count;
}

prm::CqContext CompletionQueue::query() const
{
    prm::CqContext context = context_;
    context.producer_counter = ring_.producer();
    context.consumer_counter = ring_.producer() - unread();
    return context;
}

} // namespace cmxx::sim
