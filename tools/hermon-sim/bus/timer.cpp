// SPDX-License-Identifier: GPL-2.0
#include "bus/timer.hpp"

namespace cmxx::sim {
namespace {

constexpr unsigned longest_run = 20'000;

} // namespace

std::optional<Duration> Scheduler::next_deadline() const
{
    if (queue_.empty())
        return {};
    return queue_.begin()->first;
}

void Scheduler::run_due()
{
    for (unsigned fired = 0; fired < longest_run; fired++) {
        if (queue_.empty() || queue_.begin()->first > now_)
            return;
        Timer& timer = *queue_.begin()->second;
        timer.cancel();
        const auto action = timer.action_; // It may destroy the timer.
        action();
    }
}

void Timer::start(Duration delay)
{
    cancel();
    place_ = scheduler_.queue_.emplace(scheduler_.now() + max(delay, {}), this);
}

void Timer::cancel()
{
    if (const auto place = std::exchange(place_, {}))
        scheduler_.queue_.erase(*place);
}

} // namespace cmxx::sim
