// SPDX-License-Identifier: GPL-2.0
#include "hw/core/events.hpp"

#include "hw/core/card.hpp"

namespace cmxx::hermon {
namespace {

using prm::EventType;

constexpr unsigned log_asynchronous_entries = 11;
constexpr unsigned log_least_completion_entries = 12;
constexpr unsigned most_vectors = 64;

/// All but completions, which go where their CQ says.
constexpr u64 mapped_events =
    [](auto... type) {
        return ((u64{1} << number(type)) | ...);
    }(EventType::path_migrated, EventType::communication_established, EventType::send_queue_drained,
      EventType::cq_error, EventType::qp_catastrophic, EventType::path_migration_failed,
      EventType::card_catastrophic, EventType::port_change, EventType::command_done,
      EventType::eq_overrun, EventType::qp_invalid_request, EventType::qp_access_violation,
      EventType::srq_catastrophic, EventType::last_wqe_reached, EventType::srq_limit_reached);

Request map_events(const EventQueue& queue, bool unmap)
{
    prm::MapEventsModifier modifier{};
    modifier.unmap = unmap;
    modifier.eqn = queue.number();
    return {.opcode = prm::Command::map_events,
            .modifier = std::bit_cast<Be32>(modifier),
            .value = mapped_events};
}

} // namespace

EventQueue::~EventQueue()
{
    interrupt_.close();
    if (enabled_) {
        card_.commands.take_back({.opcode = prm::Command::disable_eq,
                                  .modifier = number_,
                                  .variant = prm::modifier::disable_without_output});
    }
}

Result<> EventQueue::open(u32 number, unsigned vector, unsigned log_entries)
{
    number_ = number;
    ring_ = EventRing(log_entries);
    TRY(buffer_.open(card_.chip.device(), ring_.entries() * sizeof(prm::Eqe)));
    for (size_t index = 0; index < ring_.entries(); ++index)
        buffer_.at<prm::Eqe>(index * sizeof(prm::Eqe))->owner = 1;
    TRY(pages_.open(card_.mtts, buffer_));
    TRY(doorbell_.open(card_.chip, prm::doorbell_bar, prm::uar::eq_doorbell(number),
                       sizeof(prm::EqDoorbell)));

    prm::EqContext context{};
    context.state = prm::EqState::armed;
    context.log_entries = log_entries;
    context.vector = vector;
    pages_.describe(context.pages);
    TRY(card_.commands.run(
        {.opcode = prm::Command::enable_eq, .modifier = number, .input = bytes_of(context)}));
    enabled_ = true;

    TRY(interrupt_.open<&EventQueue::on_interrupt>(card_.chip, vector, driver_name, *this));
    doorbell_.write(0, ring_.report(true));
    return {};
}

bool EventQueue::try_add_cq()
{
    if (cqs_.add(1) < capacity())
        return true;
    remove_cq();
    return false;
}

/// Takes a ring's worth at most, so that a busy card cannot keep the CPU. Arming a queue that has
/// unread events raises the next interrupt.
void EventQueue::on_interrupt()
{
    for (u32 budget = ring_.entries(); budget; --budget) {
        const prm::Eqe& event = *buffer_.at<prm::Eqe>(ring_.offset());
        if (!ring_.is_written(event))
            break;
        dma_rmb();
        card_.dispatch(event);
        if (ring_.advance())
            doorbell_.write(0, ring_.report(false));
    }
    doorbell_.write(0, ring_.report(true));
}

Events::~Events()
{
    if (!mapped_)
        return;
    card_.commands.use_polling();
    card_.commands.take_back(map_events(queues_[0], true));
}

Result<> Events::open()
{
    const Profile& profile = card_.profile;
    const unsigned free_eqs = profile.eqs.entries() - profile.first_eq;
    const unsigned wanted = min(min(1 + num_online_cpus(), most_vectors), free_eqs);
    Result<unsigned> vectors = vectors_.open(card_.chip, 2, wanted);
    TRY(card_.chip.explain("get two MSI-X vectors", vectors));
    TRY(queues_.open(*vectors, card_));

    // Between them the rings have room for the whole table of CQs.
    const unsigned log_share = std::bit_width((profile.cqs.entries() - 1) / completion_vectors());
    for (unsigned vector = 0; vector < *vectors; ++vector) {
        const unsigned log_entries =
            vector ? max(log_share, log_least_completion_entries) : log_asynchronous_entries;
        TRY(queues_[vector].open(profile.first_eq + vector, vector, log_entries));
    }

    TRY(card_.commands.run(map_events(queues_[0], false)));
    mapped_ = true;
    card_.commands.use_events(1U << min<unsigned>(card_.firmware.log_max_commands, 31));
    return card_.chip.explain(
        "get an interrupt",
        card_.commands.run({.opcode = prm::Command::nop, .modifier = prm::nop_at_once}));
}

Result<EventQueue*> Events::add_cq(unsigned vector)
{
    TRY(require(vector < completion_vectors(), EINVAL));
    for (unsigned step = 0; step < completion_vectors(); ++step) {
        EventQueue& queue = queues_[1 + (vector + step) % completion_vectors()];
        if (queue.try_add_cq())
            return &queue;
    }
    return Error{ENOMEM};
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
    completions_ = TRY(card.events.add_cq(vector));
    return open(card, card.cq_directory, number, sink);
}

void Subscription::close()
{
    if (directory_) {
        std::exchange(directory_, nullptr)->remove(number_);
        events_->synchronize();
    }
    if (completions_) {
        completions_->synchronize();
        std::exchange(completions_, nullptr)->remove_cq();
    }
}

} // namespace cmxx::hermon
