// SPDX-License-Identifier: GPL-2.0
// The kernel's counts, under their names.
#pragma once

#include "abi/inspection.hpp"
#include "inspect/counters.hpp"

#include <optional>

namespace cmxx::inspect {

/// A count that every transport has.
struct Total {
    const char* slug;
    const char* meaning;
    u64 abi::Statistics::Traffic::* member;
};

inline constexpr auto totals = std::to_array<Total>({
    {"connects", "requests sent", &abi::Statistics::Traffic::connects},
    {"connected", "requests that the peer accepted", &abi::Statistics::Traffic::connected},
    {"requests", "requests that reached a listener", &abi::Statistics::Traffic::requests},
    {"accepted", "requests accepted here", &abi::Statistics::Traffic::accepted},
    {"closed", "ends of connections closed", &abi::Statistics::Traffic::closed},
});

struct TransportCounts {
    /// The bound of the histogram's bucket that holds this share of the connect times. None if
    /// there are no times, or the bucket has no bound.
    [[nodiscard]] std::optional<u64> percentile(unsigned percent) const;
    [[nodiscard]] u64 timed_connects() const;

    abi::Statistics::Traffic traffic = {};
    /// By slug, with those that are zero. Rejects are those received.
    Counts rejects;
    Counts failures;
};

struct Snapshot {
    /// In microseconds.
    u64 counted_for = 0;
    std::map<abi::Transport, TransportCounts> transports;
    std::vector<PortCounters> ports;
};

Snapshot take_snapshot();
/// What was counted in between. A count that began again, with its module or device, is whole.
/// It has no ports unless `earlier` has: nothing says how old their counts are.
Snapshot difference(const Snapshot& later, const Snapshot& earlier);

inline constexpr std::array shown_percentiles = {50U, 90U, 99U};

} // namespace cmxx::inspect
