// SPDX-License-Identifier: GPL-2.0
/// Timers on a clock that the event loop advances.
#pragma once

#include "base/types.hpp"

#include <chrono>
#include <functional>
#include <map>
#include <optional>

namespace cmxx::sim {

using Duration = std::chrono::nanoseconds;

class Timer;

class Scheduler : Pinned {
public:
    /// The time since the model started. It stands still while a timer or an access runs.
    Duration now() const { return now_; }
    std::optional<Duration> next_deadline() const;

    void advance_to(Duration time) { now_ = time; }
    /// Fires what is due, oldest first, and what that makes due. It stops after a large number,
    /// so that work without end cannot starve everything else.
    void run_due();

private:
    friend Timer;
    using Queue = std::multimap<Duration, Timer*>;

    Duration now_{};
    Queue queue_;
};

/// Destroying a timer cancels it. Its action may restart or destroy it.
class Timer : Pinned {
public:
    Timer(Scheduler& scheduler, std::function<void()> action)
        : scheduler_(scheduler), action_(std::move(action))
    {
    }
    ~Timer() { cancel(); }

    /// Replaces any earlier deadline. With no delay, the action runs after the caller has
    /// returned and before the guest's current access is answered.
    void start(Duration delay = {});
    void cancel();
    bool pending() const { return place_.has_value(); }

private:
    friend Scheduler;

    Scheduler& scheduler_;
    std::function<void()> action_;
    std::optional<Scheduler::Queue::iterator> place_;
};

} // namespace cmxx::sim
