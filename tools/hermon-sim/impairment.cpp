// SPDX-License-Identifier: GPL-2.0
#include "impairment.hpp"

namespace cmxx::sim {

void Impairment::apply(const Faults& faults)
{
    affected_ = faults.affected.value_or(affected_);
    drop_ = faults.drop.value_or(drop_);
    drop_next_ = faults.drop_next.value_or(drop_next_);
    delay_ = faults.delay.value_or(delay_);
    jitter_ = faults.jitter.value_or(jitter_);
}

std::optional<Duration> Impairment::judge(const Packet& packet)
{
    if (!affected_.contains(traffic_of(packet)))
        return Duration{};
    if (drop_next_) {
        drop_next_--;
        return {};
    }
    if (drop_ > 0 && std::bernoulli_distribution(drop_)(random_))
        return {};
    if (jitter_ == Duration{})
        return delay_;
    // Never zero, which would overtake the packets that wait.
    return delay_ + Duration(std::uniform_int_distribution<s64>(1, jitter_.count())(random_));
}

} // namespace cmxx::sim
