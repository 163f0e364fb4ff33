// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "faults.hpp"

#include <random>

namespace cmxx::sim {

/// Decides which of a card's packets are lost or late.
class Impairment {
public:
    explicit Impairment(u64 seed) : random_(seed) {}

    void apply(const Faults& faults);
    /// How long the packet takes; nothing if it is lost.
    std::optional<Duration> judge(const Packet& packet);

private:
    std::mt19937_64 random_;
    /// Subnet management is spared unless asked for, so that ports come up.
    std::set<Traffic> affected_ = {Traffic::sa, Traffic::cm, Traffic::mad,
                                   Traffic::ud, Traffic::uc, Traffic::rc};
    double drop_ = 0;
    unsigned drop_next_ = 0;
    Duration delay_{};
    Duration jitter_{};
};

} // namespace cmxx::sim
