// SPDX-License-Identifier: GPL-2.0
#include "inspect/arguments.hpp"
#include "inspect/inspect.hpp"
#include "inspect/json.hpp"
#include "inspect/names.hpp"
#include "inspect/output.hpp"
#include "inspect/prometheus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

namespace cmxx::inspect {
namespace {

/// A table of totals, with their rates over the latest stretch of time, if that is known.
class CountTable {
public:
    CountTable(const std::string& title, std::optional<u64> microseconds)
        : table_({title, "TOTAL", "PER SECOND"}), microseconds_(microseconds)
    {
    }

    void add(const std::string& name, u64 total, u64 recent)
    {
        table_.add(
            {"  " + name, fmt::to_string(total),
             microseconds_ ? fmt::format("{:.2f}", per_second(recent, *microseconds_)) : "-"});
        is_empty_ = false;
    }

    void add_unless_zero(const char* prefix, const Counts& all, const Counts& recent)
    {
        for (const auto& [slug, count] : all) {
            if (count)
                add(fmt::format("{}: {}", prefix, slug), count, recent.at(slug));
        }
    }

    /// Returns whether there was anything to print.
    bool print() const
    {
        if (!is_empty_) {
            fmt::print("\n");
            table_.print();
        }
        return !is_empty_;
    }

private:
    Table table_;
    std::optional<u64> microseconds_;
    bool is_empty_ = true;
};

std::string bucket_name(std::optional<u64> bound)
{
    constexpr std::size_t buckets = abi::Statistics::Traffic{}.connect_times.size();
    return bound ? "<= " + duration_in_words(*bound)
                 : "> " + duration_in_words(abi::connect_time_bound(buckets - 2));
}

void print_connect_times(const TransportCounts& counts)
{
    constexpr u64 longest_bar = 40;
    const u64 all = counts.timed_connects();
    if (all == 0)
        return;
    fmt::print("  connect time: mean {}", duration_in_words(counts.traffic.connect_time_sum / all));
    for (const unsigned percent : shown_percentiles)
        fmt::print(", {}% {}", percent, bucket_name(counts.percentile(percent)));
    fmt::print("\n");

    const auto& times = counts.traffic.connect_times;
    const u64 most = std::ranges::max(times);
    u64 shown = 0;
    for (std::size_t bucket = 0; shown < all; ++bucket) {
        shown += times[bucket];
        if (shown == 0)
            continue;
        const bool bounded = bucket + 1 < times.size();
        const std::string bar(((times[bucket] * longest_bar) + most - 1) / most, '#');
        fmt::print(
            "    {:<11}{:>9}{}{}\n",
            bucket_name(bounded ? std::optional(abi::connect_time_bound(bucket)) : std::nullopt),
            times[bucket], bar.empty() ? "" : "  ", bar);
    }
}

bool print_transport(abi::Transport transport, const Snapshot& all, const Snapshot& recent)
{
    const TransportCounts& counts = all.transports.at(transport);
    const TransportCounts& lately = recent.transports.at(transport);
    CountTable table(title_of(transport), recent.counted_for);
    if (counts.traffic.connects || counts.traffic.requests) {
        for (const Total& total : totals)
            table.add(total.meaning, counts.traffic.*total.member, lately.traffic.*total.member);
    }
    table.add_unless_zero("reject received", counts.rejects, lately.rejects);
    table.add_unless_zero("failure", counts.failures, lately.failures);
    if (!table.print())
        return false;
    print_connect_times(lately);
    if (transport == abi::Transport::iwarp)
        fmt::print("  Its retransmissions are TCP's: see 'nstat -a TcpRetransSegs'.\n");
    return true;
}

u64 sum_of(const Counts& counts)
{
    u64 sum = 0;
    for (const auto& [slug, count] : counts)
        sum += count;
    return sum;
}

void print_port(const PortCounters& port, const PortCounters& lately,
                std::optional<u64> microseconds)
{
    CountTable table("Port " + port_name(port.device, port.port), microseconds);
    table.add("retransmissions", sum_of(port.retransmissions), sum_of(lately.retransmissions));
    table.add_unless_zero("retransmitted", port.retransmissions, lately.retransmissions);
    table.add_unless_zero("dropped", port.drops, lately.drops);
    table.print();
}

void print_report(const Snapshot& all, const Snapshot& recent)
{
    fmt::print("Totals for {}. Rates and connect times for the last {}.\n",
               duration_in_words(all.counted_for), duration_in_words(recent.counted_for));
    bool any = false;
    for (const auto& [transport, counts] : all.transports)
        any |= print_transport(transport, all, recent);
    if (!any)
        fmt::print("\nNo connections or failures yet.\n");
    for (std::size_t index = 0; index < all.ports.size(); ++index) {
        if (recent.ports.empty())
            print_port(all.ports[index], all.ports[index], {});
        else
            print_port(all.ports[index], recent.ports[index], recent.counted_for);
    }
}

} // namespace

void run_stats(const Options& options)
{
    constexpr const char* clear_screen = "\033[H\033[2J";
    begin_output();
    const std::chrono::microseconds interval(options.watch ? parse_duration(*options.watch) : 0);
    const u64 reports = !options.watch ? 1 : options.count ? *options.count : UINT64_MAX;

    Snapshot before;
    for (u64 report = 0; report < reports; ++report) {
        if (report > 0)
            std::this_thread::sleep_for(interval);
        Snapshot now = take_snapshot();
        const Snapshot recent = difference(now, before);
        if (options.prometheus) {
            print_prometheus(now);
        } else if (options.json) {
            print_json(now, recent);
        } else {
            fmt::print("{}", options.watch && is_terminal() ? clear_screen : report ? "\n" : "");
            print_report(now, recent);
        }
        flush_output();
        before = std::move(now);
    }
}

} // namespace cmxx::inspect
