// SPDX-License-Identifier: GPL-2.0
#include "bench/timing.hpp"

#include <algorithm>
#include <numeric>

namespace cmxx::bench {

Distribution summarise(std::vector<Duration> samples)
{
    if (samples.empty())
        return {};
    std::ranges::sort(samples);
    const auto percentile = [&](std::size_t percent) {
        return samples[((samples.size() * percent + 99) / 100) - 1];
    };
    return {
        .mean = std::reduce(samples.begin(), samples.end()) / std::ssize(samples),
        .min = samples.front(),
        .p50 = percentile(50),
        .p90 = percentile(90),
        .p99 = percentile(99),
        .max = samples.back(),
    };
}

} // namespace cmxx::bench
