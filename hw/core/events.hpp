// SPDX-License-Identifier: GPL-2.0
/// Event queues (EQs), and the way from an interrupt to a queue's owner.
#pragma once

#include "hw/core/directory.hpp"
#include "hw/core/event_ring.hpp"
#include "hw/core/translation.hpp"

namespace cmxx::hermon {

class Card;
class EventQueue;
class Events;

/// Makes a QP, CQ or SRQ known to events.
class Subscription : Pinned {
public:
    ~Subscription() { close(); }

    /// For a QP or an SRQ; `directory` is the card's for that kind.
    Result<> open(Card& card, Directory& directory, u32 number, EventSink& sink);
    /// For a CQ, whose context then names eqn().
    Result<> open_cq(Card& card, u32 number, unsigned vector, EventSink& sink);
    u32 eqn() const;

    /// Sleeps. Afterwards the sink is not running, and nothing finds it.
    void close();

private:
    friend class EventQueue;

    Events* events_ = nullptr;
    Directory* directory_ = nullptr;
    EventQueue* completions_ = nullptr;
    ListHook on_queue_;
    u32 number_ = 0;
};

/// One EQ and its vector.
///
/// An armed CQ gives one event, so a ring with room for each of its CQs is enough. But a process
/// rings its own doorbells, and can arm a CQ over and over. So the card may write over unread
/// completion events, and when it has, every CQ of the ring is told to look for itself.
class EventQueue : Pinned {
public:
    explicit EventQueue(Card& card);
    ~EventQueue();

    Result<> open(unsigned vector, unsigned log_entries);
    /// Afterwards it takes no event and gives no command.
    void silence();

    u32 number() const { return number_; }
    /// Waits for a handler that is running.
    void synchronize() const { interrupt_.synchronize(); }

    [[nodiscard]] bool try_add(Subscription& cq);
    void remove(Subscription& cq);

private:
    struct Cqs {
        List<Subscription, &Subscription::on_queue_> list;
        u32 count = 0;
    };

    const prm::Eqe* next_event() const;
    void on_interrupt();
    void catch_up();

    Card& card_;
    u32 number_ = 0;
    bool may_overrun_ = false;
    bool is_for_completions_ = false;
    bool enabled_ = false;
    Guarded<Cqs, Mutex> cqs_{lock_class<"hermon.eq">};
    SpinLock as_interrupt_{lock_class<"hermon.catch_up">};
    DmaBuffer buffer_;
    PageList pages_;
    EventRing ring_;
    Registers doorbell_;
    delayed_work catching_up_{};
    Interrupt interrupt_;
};

/// The first EQ takes the events of commands and ports, and must never overrun. A process can make
/// thousands of its queues fail at once, so their events have the second. Each completion vector
/// has a small one, and a large last one is made only when those have no room for another CQ.
class Events : Pinned {
public:
    static constexpr unsigned card_vector = 0, queues_vector = 1, first_completion_vector = 2;

    explicit Events(Card& card) : card_(card) {}
    ~Events();

    Result<> open();

    unsigned completion_vectors() const { return queues_.size() - first_completion_vector; }
    /// To the EQ of that vector, or to another if that is full.
    Result<EventQueue*> add(Subscription& cq, unsigned vector);

    /// Waits for the handler of the queues' events.
    void synchronize() const { queues_[queues_vector].synchronize(); }

private:
    Result<> map(unsigned vector, u64 types);
    Result<EventQueue*> open_reserve();

    Card& card_;
    MsixVectors vectors_;
    Array<EventQueue> queues_;
    Guarded<Box<EventQueue>, Mutex> reserve_{lock_class<"hermon.reserve">};
    std::array<u64, first_completion_vector> mapped_{}; ///< a bit for each type of event
};

} // namespace cmxx::hermon
