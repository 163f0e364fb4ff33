// SPDX-License-Identifier: GPL-2.0
#include "hw/core/events.hpp"

#include "hw/core/card.hpp"
#include "kernel/work.hpp"

namespace cmxx::hermon {
namespace {

using prm::EventType;

constexpr unsigned log_card_entries = 8;
constexpr unsigned log_other_entries = 12;
constexpr unsigned most_completion_vectors = 64;
/// For the first two EQs and the last.
constexpr unsigned other_vectors = 3;

constexpr u64 mask_of(auto... types)
{
    return ((u64{1} << number(types)) | ...);
}

/// Completions are not among them: they go where their CQ says.
constexpr u64 queue_events = mask_of(
    EventType::path_migrated, EventType::communication_established, EventType::send_queue_drained,
    EventType::cq_error, EventType::qp_catastrophic, EventType::path_migration_failed,
    EventType::qp_invalid_request, EventType::qp_access_violation, EventType::srq_catastrophic,
    EventType::last_wqe_reached, EventType::srq_limit_reached);
constexpr u64 card_events = mask_of(EventType::port_change, EventType::command_done);
/// Linux's driver never asks for these, so a firmware may refuse them. They only bring forward what
/// the watchdog or a time-out would find.
constexpr u64 welcome_events = mask_of(EventType::card_catastrophic, EventType::eq_overrun);

Request map_events(const EventQueue& queue, u64 types, bool unmap)
{
    prm::MapEventsModifier modifier{};
    modifier.unmap = unmap;
    modifier.eqn = queue.number();
    return {.opcode = prm::Command::map_events,
            .modifier = std::bit_cast<Be32>(modifier),
            .value = types};
}

} // namespace

EventQueue::EventQueue(Card& card) : card_(card)
{
    bind_delayed_work<&EventQueue::catching_up_, &EventQueue::catch_up>(*this);
}

EventQueue::~EventQueue()
{
    silence();
    if (enabled_)
        card_.commands.take_back(disabling(prm::Command::disable_eq, number_));
}

Result<> EventQueue::open(unsigned vector, unsigned log_entries)
{
    number_ = card_.profile.first_eq + vector;
    may_overrun_ = vector != Events::card_vector;
    is_for_completions_ = vector >= Events::first_completion_vector;
    ring_ = EventRing(log_entries);
    TRY(buffer_.open(card_.chip.device(), ring_.entries() * sizeof(prm::Eqe)));
    for (size_t index = 0; index < ring_.entries(); ++index)
        buffer_.at<prm::Eqe>(index * sizeof(prm::Eqe))->owner = 1;
    TRY(pages_.open(card_.mtts, buffer_));
    TRY(doorbell_.open(card_.chip, prm::doorbell_bar, prm::uar::eq_doorbell(number_),
                       sizeof(prm::EqDoorbell)));

    prm::EqContext context{};
    context.state = prm::EqState::armed;
    context.ignore_overrun = may_overrun_;
    context.log_entries = log_entries;
    context.vector = vector;
    pages_.describe(context.pages);
    TRY(card_.commands.run(
        {.opcode = prm::Command::enable_eq, .modifier = number_, .input = bytes_of(context)}));
    enabled_ = true;

    TRY(interrupt_.open<&EventQueue::on_interrupt>(card_.chip, vector, driver_name, *this));
    doorbell_.write(0, ring_.report(true));
    return {};
}

void EventQueue::silence()
{
    interrupt_.suspend();
    cancel_delayed_work_sync(&catching_up_);
    interrupt_.close();
}

bool EventQueue::try_add(Subscription& cq)
{
    const auto cqs = cqs_.lock();
    if (cqs->count == ring_.capacity())
        return false;
    ++cqs->count;
    cqs->list.push_back(cq);
    return true;
}

void EventQueue::remove(Subscription& cq)
{
    const auto cqs = cqs_.lock();
    --cqs->count;
    cq.on_queue_.unlink();
}

const prm::Eqe* EventQueue::next_event() const
{
    const prm::Eqe* event = buffer_.at<prm::Eqe>(ring_.offset());
    return ring_.is_written(*event) ? event : nullptr;
}

/// Takes a ring's worth at most, so that a busy card cannot keep the CPU. Arming a queue that has
/// unread events raises the next interrupt.
void EventQueue::on_interrupt()
{
    const prm::Eqe* event = next_event();
    if (!event && may_overrun_) [[unlikely]] {
        // The card has unread events, but the next entry is from another lap.
        queue_delayed_work(card_.chip.repairs(), &catching_up_, 1);
        return;
    }
    for (u32 budget = ring_.entries(); event && budget; --budget, event = next_event()) {
        dma_rmb();
        card_.dispatch(*event);
        if (ring_.advance())
            doorbell_.write(0, ring_.report(false));
    }
    doorbell_.write(0, ring_.report(true));
}

void EventQueue::catch_up()
{
    interrupt_.suspend();
    const Undo resume([&] { interrupt_.resume(); });
    prm::EqContext context{};
    if (!card_.commands.run(
            {.opcode = prm::Command::query_eq, .modifier = number_, .output = room_in(context)}))
        return card_.commands.give_up("an event queue is lost");

    if (ring_.catch_up(context.producer_counter)) {
        card_.chip.warn("EQ %#x has overrun; %s", number_,
                        is_for_completions_ ? "its CQs are all notified"
                                            : "some errors of QPs, CQs or SRQs go unreported");
        const auto cqs = cqs_.lock();
        for (const Subscription& cq : cqs->list) {
            const auto masked = as_interrupt_.lock();
            if (EventSink* sink = card_.cq_directory.find(cq.number_))
                sink->on_lost_events();
        }
    }
    doorbell_.write(0, ring_.report(true));
}

Events::~Events()
{
    if (!mapped_[card_vector])
        return;
    *reserve_.lock() = {};
    for (unsigned vector = queues_vector; vector < queues_.size(); ++vector)
        queues_[vector].silence();
    card_.commands.use_polling();
    for (const unsigned vector : {queues_vector, card_vector})
        if (mapped_[vector])
            card_.commands.take_back(map_events(queues_[vector], mapped_[vector], true));
}

Result<> Events::open()
{
    const unsigned free_eqs = card_.profile.eqs.entries() - card_.profile.first_eq;
    const unsigned wanted = min(num_online_cpus(), most_completion_vectors) + other_vectors;
    Result<unsigned> vectors = vectors_.open(card_.chip, 1 + other_vectors, min(wanted, free_eqs));
    TRY(card_.chip.explain("get four MSI-X vectors", vectors));
    TRY(queues_.open(*vectors - 1, card_));
    for (unsigned vector = 0; vector < queues_.size(); ++vector)
        TRY(queues_[vector].open(vector,
                                 vector == card_vector ? log_card_entries : log_other_entries));

    if (!map(card_vector, card_events | welcome_events))
        TRY(map(card_vector, card_events));
    TRY(map(queues_vector, queue_events));
    card_.commands.use_events(1U << min<unsigned>(card_.firmware.log_max_commands, 31));
    return card_.chip.explain(
        "get an interrupt",
        card_.commands.run({.opcode = prm::Command::nop, .modifier = prm::nop_at_once}));
}

Result<> Events::map(unsigned vector, u64 types)
{
    TRY(card_.commands.run(map_events(queues_[vector], types, false)));
    mapped_[vector] = types;
    return {};
}

Result<EventQueue*> Events::add(Subscription& cq, unsigned vector)
{
    TRY(require(vector < completion_vectors(), EINVAL));
    for (unsigned step = 0; step < completion_vectors(); ++step) {
        EventQueue& queue =
            queues_[first_completion_vector + (vector + step) % completion_vectors()];
        if (queue.try_add(cq))
            return &queue;
    }
    EventQueue* reserve = TRY(open_reserve());
    TRY(require(reserve->try_add(cq), ENOMEM));
    return reserve;
}

Result<EventQueue*> Events::open_reserve()
{
    const auto reserve = reserve_.lock();
    if (!*reserve) {
        auto queue = TRY(Box<EventQueue>::make(GFP_KERNEL, card_));
        TRY(queue->open(queues_.size(), card_.profile.cqs.log_entries));
        *reserve = std::move(queue);
    }
    return reserve->get();
}

Result<> Subscription::open(Card& card, Directory& directory, u32 number, EventSink& sink)
{
    TRY(directory.add(number, sink));
    events_ = &card.events;
    directory_ = &directory;
    number_ = number;
    return {};
}

Result<> Subscription::open_cq(Card& card, u32 number, unsigned vector, EventSink& sink)
{
    TRY(open(card, card.cq_directory, number, sink));
    completions_ = TRY(card.events.add(*this, vector));
    return {};
}

u32 Subscription::eqn() const
{
    return completions_->number();
}

void Subscription::close()
{
    if (directory_) {
        std::exchange(directory_, nullptr)->remove(number_);
        events_->synchronize();
    }
    if (completions_) {
        completions_->synchronize();
        std::exchange(completions_, nullptr)->remove(*this);
    }
}

} // namespace cmxx::hermon
