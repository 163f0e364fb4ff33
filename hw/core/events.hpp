// SPDX-License-Identifier: GPL-2.0
/// Event queues (EQs), and the way from an interrupt to a queue's owner.
#pragma once

#include "hw/core/directory.hpp"
#include "hw/core/event_ring.hpp"
#include "hw/core/translation.hpp"

namespace cmxx::hermon {

class Card;

/// One EQ and its vector.
class EventQueue : Pinned {
public:
    explicit EventQueue(Card& card) : card_(card) {}
    ~EventQueue();

    Result<> open(u32 number, unsigned vector, unsigned log_entries);

    u32 number() const { return number_; }
    /// Waits for a handler that is running.
    void synchronize() const { interrupt_.synchronize(); }

    /// An armed CQ puts one event here, so a ring with room for each of its CQs cannot overrun.
    u32 capacity() const { return ring_.capacity(); }
    [[nodiscard]] bool try_add_cq();
    void remove_cq() { cqs_.subtract(1); }

private:
    void on_interrupt();

    Card& card_;
    u32 number_ = 0;
    bool enabled_ = false;
    Atomic<u32> cqs_;
    DmaBuffer buffer_;
    PageList pages_;
    EventRing ring_;
    Registers doorbell_;
    Interrupt interrupt_;
};

/// The first EQ takes commands and asynchronous events. The others take completions.
class Events : Pinned {
public:
    explicit Events(Card& card) : card_(card) {}
    ~Events();

    Result<> open();

    unsigned completion_vectors() const { return queues_.size() - 1; }
    /// How many CQs the EQs have room for.
    u32 cq_capacity() const { return completion_vectors() * queues_[1].capacity(); }
    /// The EQ of that vector, or of another if it is full. Undone by its remove_cq().
    Result<EventQueue*> add_cq(unsigned vector);

    /// Waits for the handler of asynchronous events.
    void synchronize() const { queues_[0].synchronize(); }

private:
    Card& card_;
    MsixVectors vectors_;
    Array<EventQueue> queues_;
    bool mapped_ = false;
};

/// Makes a QP, CQ or SRQ known to events.
class Subscription : Pinned {
public:
    ~Subscription() { close(); }

    /// For a QP or an SRQ; `directory` is the card's for that kind.
    Result<> open(Card& card, Directory& directory, u32 number, EventSink& sink);
    /// For a CQ, whose context then names eqn().
    Result<> open_cq(Card& card, u32 number, unsigned vector, EventSink& sink);
    u32 eqn() const { return completions_->number(); }

    /// Sleeps. Afterwards the sink is not running, and nothing finds it.
    void close();

private:
    Events* events_ = nullptr;
    Directory* directory_ = nullptr;
    EventQueue* completions_ = nullptr;
    u32 number_ = 0;
};

} // namespace cmxx::hermon
