// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/campaign.hpp"

#include "tools/simulator/chaos/world.hpp"

namespace cmxx::simulator::chaos {
namespace {

bool holds(u64 seed, Tally& tally, bool traced)
{
    try {
        World(seed, tally, traced).run();
        return true;
    } catch (const Violation& violation) {
        std::fflush(stdout);
        fmt::print(stderr, "seed {0}: not true that {1}\nto see why: cmxx-simulate --replay {0}\n",
                   seed, violation.what());
        return false;
    }
}

} // namespace

bool run_campaign(u64 first_seed, u64 worlds)
{
    Tally tally;
    for (u64 count = 0; count < worlds; ++count)
        if (!holds(first_seed + count, tally, false))
            return false;

    fmt::print("{} worlds from seed {} kept every invariant\n", worlds, first_seed);
    bool complete = true;
    for (const auto& [name, count] : tally.rows()) {
        fmt::print("{:12}  {}\n", count, name);
        if (count == 0) {
            fmt::print(stderr, "never reached: {}\n", name);
            complete = false;
        }
    }
    return complete;
}

bool replay(u64 seed)
{
    Tally tally;
    return holds(seed, tally, true);
}

} // namespace cmxx::simulator::chaos
