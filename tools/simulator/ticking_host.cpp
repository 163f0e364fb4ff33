// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/ticking_host.hpp"

namespace cmxx::simulator {

TickingHost::TickingHost(Timeline& timeline, Dice64& dice, Policy policy, Settings settings)
    : timeline_(timeline), tick_phase_(second + dice.below(tick))
{
    if (policy == Policy::fixed_timer) {
        stack_ = make_fixed_timer_stack(*this, settings);
        return;
    }
    settings.seed = dice.word();
    stack_ = make_our_stack(*this, settings);
}

Micros TickingHost::clock() const
{
    return (timeline_.now() + tick_phase_) / tick * tick;
}

void TickingHost::wake(Id id, Micros deadline)
{
    const Micros due = (max(deadline, clock() + 1) + tick - 1) / tick * tick;
    std::vector<Id>& timers = timers_by_tick_[due];
    timers.push_back(id);
    if (timers.size() > 1)
        return;
    timeline_.at(due - tick_phase_, [this, due] {
        const auto expired = timers_by_tick_.extract(due);
        if (stack_)
            for (const Id each : expired.mapped())
                stack_->expire(each);
    });
}

} // namespace cmxx::simulator
