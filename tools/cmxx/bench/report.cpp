// SPDX-License-Identifier: GPL-2.0
#include "bench/report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace cmxx::bench {
namespace {

using Json = nlohmann::ordered_json;

double microseconds(Duration time)
{
    return std::chrono::duration<double, std::micro>(time).count();
}

double seconds(Duration time)
{
    return std::chrono::duration<double>(time).count();
}

Json as_json(const Distribution& times)
{
    return {
        {"mean_ns", times.mean.count()}, {"min_ns", times.min.count()},
        {"p50_ns", times.p50.count()},   {"p90_ns", times.p90.count()},
        {"p99_ns", times.p99.count()},   {"max_ns", times.max.count()},
    };
}

void print_json(const Json& object)
{
    fmt::print("{}\n", object.dump(2));
}

void print_heading()
{
    fmt::print("\n{:<16}{:>11}{:>11}{:>11}{:>11}{:>11}{:>11}\n", "microseconds", "mean", "min",
               "p50", "p90", "p99", "max");
}

void print_row(const std::string& name, const Distribution& times)
{
    fmt::print("{:<16}", name);
    for (const Duration time : {times.mean, times.min, times.p50, times.p90, times.p99, times.max})
        fmt::print(" {:>10.1f}", microseconds(time));
    fmt::print("\n");
}

unsigned in_flight(const LifeOptions& options)
{
    return options.storm ? options.count : std::min(options.in_flight, options.count);
}

Json as_json(const LifeOptions& options, const LivesReport& report)
{
    Json object = {
        {"server", report.server.text()},
        {"in_flight", in_flight(options)},
        {"storm", options.storm},
        {"qp", options.with_qp},
        {"datagram", options.datagram},
        {"idle_connections", options.idle},
        {"completed", report.completed},
        {"failed", report.failed},
        {"elapsed_ns", report.elapsed.count()},
        {"cpu_idle_ns", report.cpu_idle.count()},
        {"life", as_json(report.life)},
        {"steps", Json::object()},
    };
    for (const auto& [name, times] : report.steps)
        object["steps"][name] = as_json(times);
    if (report.kernel_bytes_per_end)
        object["kernel_bytes_per_end"] = *report.kernel_bytes_per_end;
    return object;
}

} // namespace

void print_report(const LifeOptions& options, const LivesReport& report)
{
    if (options.json) {
        print_json(as_json(options, report));
        return;
    }
    if (report.completed == 0)
        return;

    const auto lives = static_cast<double>(report.completed);
    fmt::print("{} {} to {}, {} in flight, {} queue pairs\n", report.completed,
               options.datagram ? "datagram service look-ups" : "connection lives",
               report.server.text(), in_flight(options), options.with_qp ? "with" : "without");
    fmt::print("{:.3f} s: {:.0f} a second, one every {:.1f} microseconds\n",
               seconds(report.elapsed), lives / seconds(report.elapsed),
               microseconds(report.elapsed) / lives);
    if (report.kernel_bytes_per_end) {
        fmt::print("beside {} idle connections, which took {} bytes of kernel memory per end\n",
                   options.idle, *report.kernel_bytes_per_end);
    }
    print_heading();
    for (const auto& [name, times] : report.steps)
        print_row(name, times);
    print_row("whole life", report.life);
}

void print_report(const LifeOptions& options, const ServerTally& tally)
{
    if (options.json) {
        print_json({
            {"accepted", tally.accepted},
            {"failed", tally.failed},
            {"still_open", tally.still_open},
        });
    } else {
        fmt::print("{} accepted, {} failed, {} still open\n", tally.accepted, tally.failed,
                   tally.still_open);
    }
}

void print_report(const ProbeOptions& options, const std::vector<Duration>& samples)
{
    const Distribution times = summarise(samples);
    if (options.json) {
        print_json({
            {"operation", options.operation},
            {"among", options.among},
            {"samples", samples.size()},
            {"time", as_json(times)},
        });
    } else {
        fmt::print("{} samples among {} ids\n", samples.size(), options.among);
        print_heading();
        print_row(options.operation, times);
    }
}

} // namespace cmxx::bench
