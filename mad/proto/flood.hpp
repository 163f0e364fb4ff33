// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "mad/proto/pacer.hpp"

namespace cmxx::proto {

/// Notices when requests arrive faster than a pacing peer sends them.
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
            flood_ends_ = now + memory;
    }

    bool is_flooded(Micros now) const { return now < flood_ends_; }

private:
    Micros period_ends_ = 0;
    Micros flood_ends_ = 0;
    u32 requests_ = 0;
};

} // namespace cmxx::proto
