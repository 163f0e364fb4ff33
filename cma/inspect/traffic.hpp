// SPDX-License-Identifier: GPL-2.0
/// One network namespace's counts of connections. Each CPU has its own, so counting shares nothing.
#pragma once

#include "abi/inspection.hpp"
#include "kernel/linux.hpp"

namespace cmxx::cma {

class Traffic : Pinned {
public:
    using Counts = abi::Statistics::Traffic;

    ~Traffic() { free_per_cpu(counts_); }

    Result<> open()
    {
        counts_ = allocate_per_cpu(abi::transport_count * sizeof(Counts));
        return require(counts_, ENOMEM);
    }

    void add(abi::Transport transport, u64 Counts::* counter, u64 amount = 1)
    {
        add_on_this_cpu(start_of(transport) + std::bit_cast<size_t>(counter), amount);
    }

    void add_connect_time(abi::Transport transport, u64 microseconds)
    {
        const u64 multiples = (max(microseconds, 1) - 1) / abi::connect_time_bound(0);
        const size_t bucket =
            min<size_t>(std::bit_width(multiples), Counts{}.connect_times.size() - 1);
        add(transport, &Counts::connect_time_sum, microseconds);
        add_on_this_cpu(start_of(transport) + __builtin_offsetof(Counts, connect_times) +
                            bucket * sizeof(u64),
                        1);
    }

    Counts read(abi::Transport transport) const
    {
        std::array<u64, sizeof(Counts) / sizeof(u64)> sums;
        for (size_t index = 0; index < sums.size(); ++index)
            sums[index] = sum_over_cpus(start_of(transport) + index * sizeof(u64));
        return std::bit_cast<Counts>(sums);
    }

private:
    unsigned long start_of(abi::Transport transport) const
    {
        return counts_ + number(transport) * sizeof(Counts);
    }

    unsigned long counts_ = 0;
};

} // namespace cmxx::cma
