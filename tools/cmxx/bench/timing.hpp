// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <utility>
#include <vector>

namespace cmxx::bench {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

class Stopwatch {
public:
    void restart() { mark_ = Clock::now(); }

    /// The time since the last lap or restart, for one reading of the clock.
    Duration lap()
    {
        const auto previous = std::exchange(mark_, Clock::now());
        return mark_ - previous;
    }

private:
    Clock::time_point mark_;
};

Duration time_of(auto&& work)
{
    Stopwatch watch;
    watch.restart();
    work();
    return watch.lap();
}

struct Distribution {
    Duration mean, min, p50, p90, p99, max;
};

/// Percentiles are by nearest rank. No samples give zeros.
Distribution summarise(std::vector<Duration> samples);

} // namespace cmxx::bench
