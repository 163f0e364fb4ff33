// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "card/event_queue.hpp"

#include <list>
#include <memory>

namespace cmxx::sim {

class CompletionQueue : Pinned {
public:
    CompletionQueue(Hca& hca, u32 number, const prm::CqContext& context);

    /// Writes the completion, now or after the board's latency. One that cannot be written
    /// breaks the queue.
    void push(const prm::Cqe& completion, bool solicited);
    /// Writes what is being delayed.
    void settle();
    bool is_broken() const { return context_.status != prm::RingStatus::ok; }

    void ring(u32 uar, const prm::CqDoorbell& doorbell);
    void resize(const prm::CqContext& wanted);
    /// The values are kept for queries, but no event is held back.
    void moderate(const prm::CqContext& wanted);
    prm::CqContext query() const;

private:
    struct Delayed {
        prm::Cqe completion;
        bool solicited;
    };

    void write(const prm::Cqe& completion, bool solicited);
    void write_oldest_delayed();
    u32 unread() const;
    void notify();

    Hca& hca_;
    u32 number_;
    prm::CqContext context_;
    std::shared_ptr<EventQueue> events_;
    ReportRing ring_;
    /// That of the doorbell which last armed the queue.
    std::optional<u8> arm_sequence_;
    std::list<Delayed> delayed_;
    Timer delay_;
};

} // namespace cmxx::sim
