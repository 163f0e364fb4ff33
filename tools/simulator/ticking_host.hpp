// SPDX-License-Identifier: GPL-2.0
/// A stack with a kernel's clock and timers.
#pragma once

#include <unordered_map>

#include "tools/dice.hpp"
#include "tools/simulator/stack.hpp"

namespace cmxx::simulator {

class TickingHost : protected Host, Pinned {
public:
    static constexpr Micros tick = 4 * millisecond;

protected:
    TickingHost(Timeline& timeline, Dice64& dice, Policy policy, Settings settings);

    Micros clock() const final;
    void wake(Id id, Micros deadline) final;

    /// Empty once the node has crashed.
    std::unique_ptr<Stack> stack_;

private:
    Timeline& timeline_;
    Micros tick_phase_;
    std::unordered_map<Micros, std::vector<Id>> timers_by_tick_;
};

} // namespace cmxx::simulator
