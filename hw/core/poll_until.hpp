// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kernel/linux.hpp"

namespace cmxx::hermon {

/// Polls until `ready` says so, less and less often. False if that takes too long.
[[nodiscard]] bool poll_until(unsigned seconds, auto&& ready)
{
    constexpr unsigned long first_pause_us = 10;
    constexpr unsigned long longest_pause_us = 10'000;

    if (ready()) [[likely]]
        return true;
    const u64 deadline = get_jiffies_64() + u64{seconds} * HZ;
    for (auto pause = first_pause_us; get_jiffies_64() < deadline;
         pause = min(2 * pause, longest_pause_us)) {
        usleep_range(pause, 2 * pause);
        if (ready())
            return true;
    }
    return false;
}

} // namespace cmxx::hermon
