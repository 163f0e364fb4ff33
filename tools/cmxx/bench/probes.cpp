// SPDX-License-Identifier: GPL-2.0
#include "bench/bench.hpp"
#include "bench/crowd.hpp"
#include "bench/report.hpp"
#include "error.hpp"
#include "signals.hpp"

#include <cstdlib>
#include <map>

namespace cmxx::bench {
namespace {

using Samples = std::vector<Duration>;

void run_shell(const std::string& command)
{
    // The user's own command line, so a shell is what they expect.
    if (std::system(command.c_str()) != 0) // NOLINT(cert-env33-c, concurrency-mt-unsafe)
        fail("the command failed: {}", command);
}

/// Each round returns the time of the part of it that counts.
Samples sample(const ProbeOptions& options, unsigned rounds, auto&& round)
{
    Samples samples;
    for (unsigned number = 0; number < rounds; ++number) {
        if (!options.prepare.empty())
            run_shell(options.prepare);
        samples.push_back(round(number));
    }
    return samples;
}

Samples time_destroy(const ProbeOptions& options)
{
    Crowd crowd(options);
    return sample(options, options.count, [&](unsigned round) {
        const Duration time = time_of([&] { crowd.member(round).destroy(); });
        crowd.renew(round);
        crowd.settle();
        return time;
    });
}

Samples time_migrate(const ProbeOptions& options)
{
    rdma::Channel elsewhere;
    Crowd crowd(options);
    return sample(options, options.count, [&](unsigned round) {
        rdma::Id& id = crowd.member(round);
        const Duration time = time_of([&] { id.migrate(elsewhere); });
        id.migrate(crowd.channel());
        return time;
    });
}

Samples time_close(const ProbeOptions& options)
{
    const unsigned channels = std::max(1U, options.count / options.among);
    return sample(options, channels, [&](unsigned) {
        Crowd crowd(options);
        return time_of([&] { crowd.close_channel(); }) / options.among;
    });
}

Samples time_resolve(const ProbeOptions& options)
{
    Crowd crowd(options);
    crowd.read_events(RDMA_CM_EVENT_ADDR_RESOLVED, options.among);
    return sample(options, options.count, [&](unsigned round) {
        crowd.member(round).destroy();
        return time_of([&] {
            crowd.renew(round);
            crowd.read_events(RDMA_CM_EVENT_ADDR_RESOLVED, 1);
        });
    });
}

Samples time_listen(const ProbeOptions& options)
{
    const auto local = rdma::local_address(options.address).with_port(options.port);
    const Crowd crowd(options);
    rdma::Channel channel;
    return sample(options, options.count, [&](unsigned) {
        return time_of([&] {
            rdma::Id id(channel, RDMA_PS_TCP);
            id.bind(local);
            id.listen(1);
        });
    });
}

Samples time_multicast(const ProbeOptions& options)
{
    const auto group = rdma::Address::parse(options.group);
    const Crowd crowd(options);
    rdma::Channel channel;
    rdma::Id id(channel, RDMA_PS_UDP);
    id.bind(rdma::local_address(options.address));
    return sample(options, options.count, [&](unsigned) {
        return time_of([&] {
            id.join(group);
            channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN,
                           std::chrono::seconds(options.timeout_seconds));
            id.leave(group);
        });
    });
}

Samples time_command(const ProbeOptions& options)
{
    Crowd crowd(options);
    crowd.resolve_routes();
    return sample(options, options.count,
                  [&](unsigned) { return time_of([&] { run_shell(options.command); }); });
}

const auto& probes()
{
    static const std::map<std::string, Samples (*)(const ProbeOptions&)> by_name = {
        {"destroy", time_destroy}, {"migrate", time_migrate},     {"close", time_close},
        {"resolve", time_resolve}, {"multicast", time_multicast}, {"command", time_command},
        {"listen", time_listen},
    };
    return by_name;
}

} // namespace

std::vector<std::string> probe_names()
{
    std::vector<std::string> names;
    for (const auto& [name, probe] : probes())
        names.push_back(name);
    return names;
}

void run_probe(const ProbeOptions& options)
{
    if ((options.operation == "command") == options.command.empty())
        fail("the operation 'command' and the option --command go together");
    start_ticking();
    print_report(options, probes().at(options.operation)(options));
}

} // namespace cmxx::bench
