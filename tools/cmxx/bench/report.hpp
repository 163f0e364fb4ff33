// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/server.hpp"
#include "bench/timing.hpp"

#include <optional>
#include <string>
#include <vector>

/// Results on standard output, as a table or as one JSON object.
namespace cmxx::bench {

struct NamedDistribution {
    std::string name;
    Distribution times;
};

struct LivesReport {
    rdma::Address server;
    std::size_t completed = 0;
    unsigned failed = 0;
    Duration elapsed = {};
    Duration cpu_idle = {};
    Distribution life = {};
    std::vector<NamedDistribution> steps;
    std::optional<std::int64_t> kernel_bytes_per_end;
};

void print_report(const LifeOptions& options, const LivesReport& report);
void print_report(const LifeOptions& options, const ServerTally& tally);
void print_report(const ProbeOptions& options, const std::vector<Duration>& samples);

} // namespace cmxx::bench
