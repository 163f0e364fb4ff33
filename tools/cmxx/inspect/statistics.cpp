// SPDX-License-Identifier: GPL-2.0
#include "inspect/statistics.hpp"

#include "inspect/causes.hpp"
#include "inspect/kernel.hpp"
#include "rdma/reasons.hpp"

#include <algorithm>
#include <numeric>

namespace cmxx::inspect {
namespace {

TransportCounts counts_in(const abi::Statistics& record)
{
    TransportCounts counts;
    counts.traffic = record.traffic;
    for (unsigned reason = 0; reason < record.rejects.size(); ++reason)
        counts.rejects[reason ? rdma::reject_reason(reason).slug : "other"] =
            record.rejects[reason];
    for (unsigned cause = 0; cause < record.failures.size(); ++cause)
        counts.failures[slug_of(static_cast<abi::Cause>(cause))] = record.failures[cause];
    return counts;
}

void subtract(auto& count, u64 earlier)
{
    count -= count >= earlier ? earlier : 0;
}

void subtract(Counts& counts, const Counts& earlier)
{
    for (const auto& [slug, count] : earlier)
        subtract(counts[slug], count);
}

void subtract(TransportCounts& counts, const TransportCounts& earlier)
{
    for (const Total& total : totals)
        subtract(counts.traffic.*total.member, earlier.traffic.*total.member);
    subtract(counts.traffic.connect_time_sum, earlier.traffic.connect_time_sum);
    for (std::size_t bucket = 0; bucket < counts.traffic.connect_times.size(); ++bucket)
        subtract(counts.traffic.connect_times[bucket], earlier.traffic.connect_times[bucket]);
    subtract(counts.rejects, earlier.rejects);
    subtract(counts.failures, earlier.failures);
}

} // namespace

u64 TransportCounts::timed_connects() const
{
    return std::reduce(traffic.connect_times.begin(), traffic.connect_times.end());
}

std::optional<u64> TransportCounts::percentile(unsigned percent) const
{
    const u64 all = timed_connects();
    u64 seen = 0;
    for (std::size_t bucket = 0; all && bucket + 1 < traffic.connect_times.size(); ++bucket) {
        seen += traffic.connect_times[bucket];
        if (seen * 100 >= all * percent)
            return abi::connect_time_bound(bucket);
    }
    return {};
}

Snapshot take_snapshot()
{
    Snapshot snapshot;
    const auto all = [](const abi::Statistics&) { return true; };
    for (const auto& record : records<abi::Statistics>(abi::Command::statistics, all)) {
        snapshot.counted_for = record.counted_for;
        snapshot.transports[record.transport] = counts_in(record);
    }
    snapshot.ports = read_port_counters();
    return snapshot;
}

Snapshot difference(const Snapshot& later, const Snapshot& earlier)
{
    Snapshot change = later;
    const bool began_again = later.counted_for < earlier.counted_for;
    if (began_again || earlier.ports.empty())
        change.ports.clear();
    if (began_again)
        return change;
    change.counted_for -= earlier.counted_for;
    for (const auto& [transport, counts] : earlier.transports)
        subtract(change.transports[transport], counts);
    for (PortCounters& port : change.ports) {
        const auto before = std::ranges::find_if(earlier.ports, [&](const PortCounters& other) {
            return other.device == port.device && other.port == port.port;
        });
        if (before != earlier.ports.end()) {
            subtract(port.retransmissions, before->retransmissions);
            subtract(port.drops, before->drops);
        }
    }
    return change;
}

} // namespace cmxx::inspect
