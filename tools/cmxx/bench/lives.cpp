// SPDX-License-Identifier: GPL-2.0
#include "bench/bench.hpp"
#include "bench/client.hpp"
#include "bench/host.hpp"
#include "bench/report.hpp"
#include "bench/server_process.hpp"
#include "error.hpp"
#include "signals.hpp"

#include <numeric>

namespace cmxx::bench {
namespace {

/// Idle connections come and go at a pace that overflows no backlog or receive queue.
constexpr std::size_t idle_window = 32;

void summarise_lives(std::span<const Life> lives, LivesReport& report)
{
    std::vector<Duration> totals;
    std::array<std::vector<Duration>, step_names.size()> steps;
    for (const Life& life : lives) {
        if (life.state != Life::State::complete)
            continue;
        totals.push_back(std::reduce(life.steps.begin(), life.steps.end()));
        for (std::size_t step = 0; step < steps.size(); ++step)
            steps[step].push_back(life.steps[step]);
    }

    report.completed = totals.size();
    report.life = summarise(std::move(totals));
    for (std::size_t step = 0; step < steps.size(); ++step) {
        const Distribution times = summarise(std::move(steps[step]));
        if (times.max > Duration::zero())
            report.steps.push_back({.name = step_names[step], .times = times});
    }
}

/// Returns the kernel memory that each end on this host took.
std::int64_t open_idle(Client& client, std::span<Life> idle, const LifeOptions& options)
{
    const std::int64_t before = settled_kernel_memory();
    client.open(idle, idle_window);
    const int ends_here = options.server_address.empty() ? 2 : 1;
    return (settled_kernel_memory() - before) / (std::ssize(idle) * ends_here);
}

void run_client(const LifeOptions& options, const rdma::Address& server)
{
    start_ticking();
    Client client(options, server);
    std::vector<Life> idle(options.idle);
    std::vector<Life> warmup(options.warmup);
    std::vector<Life> lives(options.count);
    LivesReport report;
    report.server = server;

    if (!idle.empty())
        report.kernel_bytes_per_end = open_idle(client, idle, options);
    client.cycle(warmup, options.in_flight);

    const Duration idle_before = idle_time();
    report.elapsed = time_of([&] {
        if (options.storm) {
            client.open(lives, lives.size());
            client.close(lives, lives.size());
        } else {
            client.cycle(lives, options.in_flight);
        }
    });
    report.cpu_idle = idle_time() - idle_before;

    client.close(idle, idle_window);
    summarise_lives(lives, report);
    report.failed = client.failures();
    print_report(options, report);
    if (report.failed > 0)
        fail("{}: {} ({} failed)", server.text(), client.first_failure(), report.failed);
}

void run_server(const LifeOptions& options)
{
    Server server(options);
    fmt::print(stderr, "listening on {}; Ctrl-C stops\n", server.address().text());
    server.serve();
    print_report(options, server.tally());
    server.check_tally();
}

void run_both_ends(const LifeOptions& options)
{
    ServerProcess server(options);
    if (server.address().is_wildcard())
        fail("with both ends on this host, --address must be that of an RDMA device");
    run_client(options, server.address());
    server.stop();
}

} // namespace

void run_lives(const LifeOptions& options)
{
    if (options.listen)
        run_server(options);
    else if (options.server_address.empty())
        run_both_ends(options);
    else
        run_client(options, rdma::Address::parse(options.server_address).with_port(options.port));
}

} // namespace cmxx::bench
