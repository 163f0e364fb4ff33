// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "mad/proto/pacer.hpp"

namespace cmxx::proto {

/// Notices when requests arrive faster than a pacing peer sends them. One thread reports
/// requests, and any may ask.
class FloodGauge {
public:
    static constexpr u32 most_requests = Pacer::largest_window;
    static constexpr Micros period = 4 * millisecond;
    /// A flood comes in bursts, as its sender gets a CPU.
    static constexpr Micros memory = 100 * millisecond;

    void on_request(Micros now)
    {
        if (now >= period_ends_) {
            period_ends_ = now + period;
            requests_ = 0;
        }
        if (++requests_ > most_requests)
            __atomic_store_n(&flood_ends_, now + memory, __ATOMIC_RELAXED);
    }

    bool is_flooded(Micros now) const
    {
        return now < __atomic_load_n(&flood_ends_, __ATOMIC_RELAXED);
    }

private:
    Micros period_ends_ = 0;
    Micros flood_ends_ = 0;
    u32 requests_ = 0;
};

} // namespace cmxx::proto
