// SPDX-License-Identifier: GPL-2.0
#include "inspect/prometheus.hpp"

#include "inspect/names.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <clocale>

namespace cmxx::inspect {
namespace {

std::string begin_family(std::string_view name, const char* type, const char* help)
{
    fmt::print("# HELP cmxx_{0} {1}\n# TYPE cmxx_{0} {2}\n", name, help, type);
    return fmt::format("cmxx_{}", name);
}

/// Of a printable text, fmt escapes just the two characters that Prometheus wants escaped.
std::string label(const char* name, std::string_view value)
{
    return fmt::format("{}={:?}", name, printable(value));
}

std::string labels_of(abi::Transport transport)
{
    return label("transport", name_of(transport));
}

/// Zeros are printed too, so that a rate sees the first of a kind.
void print_counts(const std::string& family, const std::string& labels, const char* key,
                  const Counts& counts)
{
    for (const auto& [slug, count] : counts)
        fmt::print("{}{{{},{}}} {}\n", family, labels, label(key, slug), count);
}

void print_histogram(const std::string& family, const std::string& labels,
                     const abi::Statistics::Traffic& traffic)
{
    u64 count = 0;
    for (std::size_t bucket = 0; bucket < traffic.connect_times.size(); ++bucket) {
        count += traffic.connect_times[bucket];
        const std::string bound = bucket + 1 < traffic.connect_times.size()
                                      ? fmt::to_string(seconds_in(abi::connect_time_bound(bucket)))
                                      : "+Inf";
        fmt::print("{}_bucket{{{},{}}} {}\n", family, labels, label("le", bound), count);
    }
    fmt::print("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", family, labels,
               seconds_in(traffic.connect_time_sum), count);
}

void print_transports(const std::map<abi::Transport, TransportCounts>& transports)
{
    // An id without a device can only fail.
    auto with_traffic = transports;
    with_traffic.erase(abi::Transport::none);

    for (const Total& total : totals) {
        const auto family =
            begin_family(fmt::format("{}_total", total.slug), "counter", total.meaning);
        for (const auto& [transport, counts] : with_traffic)
            fmt::print("{}{{{}}} {}\n", family, labels_of(transport), counts.traffic.*total.member);
    }
    auto family = begin_family("connect_duration_seconds", "histogram",
                               "time from the call that connects until the peer has accepted");
    for (const auto& [transport, counts] : with_traffic)
        print_histogram(family, labels_of(transport), counts.traffic);

    with_traffic.erase(abi::Transport::iwarp); // Its rejects give no reason.
    family = begin_family("rejects_received_total", "counter", "rejects received, by reason");
    for (const auto& [transport, counts] : with_traffic)
        print_counts(family, labels_of(transport), "reason", counts.rejects);

    family = begin_family("failures_total", "counter", "failures, by cause");
    for (const auto& [transport, counts] : transports)
        print_counts(family, labels_of(transport), "cause", counts.failures);
}

void print_ports(const std::vector<PortCounters>& ports)
{
    const auto labels = [](const PortCounters& port) {
        return label("device", port.device) + "," + label("port", fmt::to_string(port.port));
    };
    auto family = begin_family("retransmissions_total", "counter", "messages sent again");
    for (const PortCounters& port : ports)
        print_counts(family, labels(port), "message", port.retransmissions);
    family = begin_family("drops_total", "counter", "received packets dropped, by reason");
    for (const PortCounters& port : ports)
        print_counts(family, labels(port), "reason", port.drops);
}

} // namespace

void print_prometheus(const Snapshot& snapshot)
{
    std::setlocale(LC_CTYPE, "C"); // Labels must be the same, and UTF-8, for every user.
    print_transports(snapshot.transports);
    print_ports(snapshot.ports);
}

} // namespace cmxx::inspect
