// SPDX-License-Identifier: GPL-2.0
// The command line. CLI11 is slow to compile, so no other file includes it.
#include "bench/bench.hpp"
#include "cm/version.h"
#include "error.hpp"
#include "inspect/help.hpp"
#include "inspect/inspect.hpp"
#include "text.hpp"
#include "transfer/help.hpp"
#include "transfer/protocol.hpp"
#include "transfer/transfer.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <iostream>

namespace cmxx {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;
constexpr int exit_unhealthy = 3;

constexpr const char* bench_footer =
    R"(A life is: create an id, resolve the address and the route, connect, accept, establish,
disconnect and destroy, at both ends. Steps are timed at the client, so 'connect' includes the
server's accept. The exit status is 1 if any connection fails.

Examples:
  cmxx bench                                   both ends on this host
  cmxx bench --in-flight 32 --qp --json
  cmxx bench --listen --backlog 128            on one host, and on another:
  cmxx bench --server-addr 192.0.2.1 --storm --count 2000)";

constexpr const char* probe_footer = R"(Operations:
  destroy    destroy an id, while every id has an unread event
  migrate    move an id to another channel, while every id has an unread event
  close      close a channel whose ids have unread events; the time is per id
  resolve    create an id, give it an ephemeral port and resolve its address
  listen     create an id, bind it, listen and destroy it
  multicast  join a group and leave it
  command    run --command while the ids hold routes, say to change a neighbour entry

Example:
  cmxx bench probe destroy --among 20000)";

/// CLI11's own range check reports "abc" as a number that is out of range.
CLI::Validator number_from(unsigned least, unsigned most = 10'000'000)
{
    const auto validate = [=](std::string& text) -> std::string {
        const bool hex = lower_case(text).starts_with("0x");
        const auto value = whole_number(text.substr(hex ? 2 : 0), hex ? 16 : 10);
        if (!value || *value < least || *value > most)
            return fmt::format("'{}' is not a whole number from {} to {}", text, least, most);
        text = std::to_string(*value); // CLI11 would read a leading zero as octal.
        return {};
    };
    return {validate, ""};
}

CLI::Option* add_number(CLI::App& app, const std::string& name, auto& value,
                        const std::string& help, const CLI::Validator& range)
{
    return app.add_option(name, value, help)
        ->transform(range)
        ->type_name("N")
        ->capture_default_str();
}

void add_common_options(CLI::App& app, bench::CommonOptions& options)
{
    app.add_option("-a,--address", options.address,
                   "This host's address (default: the first on an RDMA device)")
        ->type_name("ADDRESS");
    app.add_option("-s,--server-addr", options.server_address,
                   "The other host (default: both ends are on this one)")
        ->type_name("HOST");
    add_number(app, "-p,--port,--listen-port", options.port, "The server's port",
               number_from(1, UINT16_MAX));
    add_number(app, "-n,--count", options.count, "How many to time", number_from(1));
    add_number(app, "--timeout", options.timeout_seconds,
               "Give up after this many seconds without an event", number_from(1));
    app.add_flag("--json", options.json, "Print the result as JSON");
}

void add_client_options(CLI::App& app, bench::LifeOptions& options)
{
    app.option_defaults()->group("Client");
    auto* in_flight = add_number(app, "-f,--in-flight", options.in_flight,
                                 "Lives under way at a time", number_from(1));
    app.add_flag("--storm", options.storm, "Open all the connections at once, then close them all")
        ->excludes(in_flight);
    app.add_flag("--qp", options.with_qp, "Give both ends real queue pairs; iWARP needs them");
    add_number(app, "--warmup", options.warmup, "Lives to run before timing", number_from(0));
    add_number(app, "--idle", options.idle,
               "Hold this many connections meanwhile, and report their kernel memory",
               number_from(0));
}

void add_server_options(CLI::App& app, bench::LifeOptions& options)
{
    app.option_defaults()->group("Server");
    app.add_flag("-l,--listen", options.listen, "Serve other hosts until Ctrl-C");
    add_number(app, "--backlog", options.backlog, "Requests that may wait to be accepted",
               number_from(1));
    add_number(app, "--accept-delay", options.accept_delay_us,
               "Microseconds to wait before each accept", number_from(0));
    add_number(app, "--listeners", options.extra_listeners,
               "Listen on this many of the following ports too", number_from(0));
}

/// An option for the side that runs on the other host would silently do nothing.
void refuse_beside(CLI::App& app, const std::string& option, const std::string& group)
{
    for (CLI::Option* other : app.get_options()) {
        if (other->get_group() == group)
            other->excludes(app.get_option(option));
    }
}

void add_probe(CLI::App& bench, bench::ProbeOptions& options)
{
    CLI::App& app = *bench.add_subcommand("probe", "Time one operation among many ids");
    app.footer(probe_footer);
    app.add_option("operation", options.operation, "What to time; see below")
        ->required()
        ->transform(CLI::IsMember(bench::probe_names(), CLI::ignore_case).description(""));
    add_common_options(app, options);
    add_number(app, "--among", options.among, "How many ids to hold", number_from(1));
    app.add_option("--group", options.group, "The multicast group")
        ->type_name("ADDRESS")
        ->capture_default_str();
    app.add_option("--command", options.command, "The shell command to time");
    app.add_option("--prepare", options.prepare, "A shell command to run before each sample");
    app.callback([&] {
        for (const CLI::Option* option : bench.get_options()) {
            if (option->count() > 0)
                throw CLI::ValidationError(option->get_name(), "cannot come before 'probe'");
        }
        bench::run_probe(options);
    });
}

void add_bench(CLI::App& app, bench::LifeOptions& options, bench::ProbeOptions& probe_options)
{
    app.footer(bench_footer)->require_subcommand(0, 1);
    add_probe(app, probe_options);
    add_common_options(app, options);
    app.add_flag("--datagram", options.datagram,
                 "Look up a datagram service (SIDR) instead of connecting; for both sides");
    add_client_options(app, options);
    add_server_options(app, options);
    refuse_beside(app, "--listen", "Client");
    refuse_beside(app, "--server-addr", "Server");
    app.get_option("--listen")->excludes("--count");
    app.get_option("--datagram")->excludes("--idle");
    app.callback([&] {
        if (app.get_subcommands().empty())
            bench::run_lives(options);
    });
}

/// Unlike a default, an absent value shows that the user did not give the option.
template <typename T>
CLI::Option* add_optional(CLI::App& app, const std::string& name, const std::string& type,
                          std::optional<T>& value, const std::string& help)
{
    const auto store = [&value](const CLI::results_t& given) {
        if constexpr (std::is_integral_v<T>)
            value = static_cast<T>(std::stoul(given.front()));
        else
            value = given.front();
        return true;
    };
    return app.add_option(name, store, help)->type_name(type);
}

/// Every job parses them all, so that Options::check() can say whose a misplaced one is.
void add_data_options(CLI::App& app, transfer::Job job, transfer::Options& options)
{
    using enum transfer::Job;
    const auto shown = [](bool applies) { return applies ? "Data" : ""; };
    add_optional(app, "-s,--send-string", "TEXT", options.send_string, "Send this string")
        ->group(shown(job == send));
    add_optional(app, "-w,--write-string", "TEXT", options.write_string, "Write this string")
        ->group(shown(job == write));
    add_optional(app, "-r,--read-string", "TEXT", options.read_string, "Offer this string")
        ->group(shown(job == respond));
    add_optional(app, "-f,--file", "PATH", options.file, "The data; - is standard input")
        ->group(shown(job != receive && job != read));
    add_optional(app, "-o,--output", "PATH", options.output,
                 "Store the data here instead of printing it")
        ->group(shown(job != send && job != write));
    add_optional(app, "--immediate", "VALUE", options.immediate,
                 "32 bits for the peer to print; not on iWARP")
        ->transform(number_from(0, UINT32_MAX))
        ->group(shown(job == send || job == write));
    add_optional(app, "--gpu", "PCI-ADDRESS", options.gpu, "Keep the buffer on this NVIDIA GPU")
        ->group("Data");
}

void add_link_options(CLI::App& app, transfer::Options& options)
{
    app.option_defaults()->group("Link");
    add_optional(app, "-d,--device", "NAME", options.device, "The RDMA device (default: any)");
    add_optional(app, "-g,--gid-index", "N", options.gid_index, "The local GID (default: any)")
        ->transform(number_from(0, UINT8_MAX));
    add_optional(app, "--num-connections", "N", options.connections,
                 "Connections to use (default: 1, or as the client asks)")
        ->transform(number_from(1, transfer::most_connections));
    app.add_option("--transport-type", options.transport_type, "RC; DC is refused")
        ->type_name("TYPE");
    add_number(app, "--timeout", options.timeout_seconds,
               "Give up on a peer that is silent for this many seconds", number_from(2));

    app.option_defaults()->group("With the connection manager");
    add_optional(app, "--server-addr", "HOST", options.server_address,
                 "Connect to this name, address or GID (default: listen)");
    add_optional(app, "--server-addr-type", "TYPE", options.server_address_type,
                 "ipv4, ipv6 or gid (default: inferred)");
    add_optional(app, "-p,--listen-port", "N", options.listen_port,
                 fmt::format("The listener's port (default: {})", transfer::Options::default_port))
        ->transform(number_from(1, UINT16_MAX));
    app.add_flag("--use-rdma-cm", options.use_rdma_cm, "The default");

    app.option_defaults()->group("With descriptor files instead");
    add_optional(app, "--local-descriptor-path", "PATH", options.local_descriptor,
                 "Write this side's descriptor here");
    add_optional(app, "--remote-descriptor-path", "PATH", options.remote_descriptor,
                 "Wait for the peer's descriptor here");
    add_optional(app, "--remote-resource-descriptor-path", "PATH", options.resource_descriptor,
                 "respond writes it; write and read wait for it");
}

CLI::Option* add_filter(CLI::App& app, const std::string& name, const std::string& type,
                        std::vector<std::string>& values, const std::string& help)
{
    return app.add_option(name, values, help)->type_name(type)->delimiter(',')->group("Filters");
}

void add_filters(CLI::App& app, inspect::FilterOptions& filter)
{
    add_filter(app, "-a,--address", "ADDRESS", filter.addresses, "Either end has this address");
    add_filter(app, "--local,--src", "ADDRESS", filter.local_addresses, "This end has it");
    add_filter(app, "--peer,--dst", "ADDRESS", filter.peer_addresses, "The other end has it");
    add_filter(app, "-p,--port", "N", filter.ports, "Either end has this port");
    add_filter(app, "-d,--device", "NAME", filter.devices, "On this RDMA device or interface");
    add_filter(app, "--process,--pid", "NAME", filter.processes,
               "Of this process, process id or kernel module");
    add_filter(app, "-u,--user", "USER", filter.users, "Of this user's processes");
    app.add_flag("-4,--ipv4", filter.ipv4, "With IPv4 addresses")->group("Filters");
    app.add_flag("-6,--ipv6", filter.ipv6, "With IPv6 addresses")->group("Filters");
}

void add_status(CLI::App& app, inspect::Options& options)
{
    app.footer(inspect::status_footer)->callback([&] {
        if (!inspect::run_status(options))
            throw CLI::RuntimeError(exit_unhealthy);
    });
}

void add_list(CLI::App& app, inspect::Options& options)
{
    // Only its letter case tells -H from -h.
    app.option_defaults()->ignore_case(false);
    app.get_help_ptr()->ignore_case(false);
    app.add_flag("-H,--no-header", options.no_header, "Leave out the headings");
    app.option_defaults()->ignore_case();
    app.add_flag("-l,--listening", options.listening, "Short for --state listening")
        ->group("Filters");
    add_filter(app, "-s,--state", "STATE", options.states, "In this state; see below");
    add_filters(app, options.filter);
    app.footer(inspect::list_footer)->callback([&] { inspect::run_list(options); });
}

void add_why(CLI::App& app, inspect::Options& options)
{
    add_optional(app, "-n,--last", "N", options.last, "Only the newest N that match")
        ->transform(number_from(1));
    add_optional(app, "--since", "TIME", options.since, "No older than this")->group("Filters");
    add_filter(app, "-c,--cause", "CAUSE", options.causes, "With this cause, such as no_route");
    add_filters(app, options.filter);
    app.footer(inspect::why_footer)->callback([&] { inspect::run_why(options); });
}

void add_stats(CLI::App& app, inspect::Options& options)
{
    auto* watch = add_optional(app, "-w,--watch", "[SECONDS]", options.watch,
                               "Report again and again, by default each second")
                      ->expected(0, 1)
                      ->default_str("1");
    add_optional(app, "-n,--count", "N", options.count, "Stop after this many reports")
        ->transform(number_from(1))
        ->needs(watch);
    app.add_flag("--prometheus", options.prometheus, "Print the totals in Prometheus's text format")
        ->excludes(watch)
        ->excludes("--json");
    app.footer(inspect::stats_footer)->callback([&] { inspect::run_stats(options); });
}

void add_inspections(CLI::App& cmxx, inspect::Options& options)
{
    const auto add = [&](const char* name, const char* summary, auto add_options) {
        CLI::App& app = *cmxx.add_subcommand(name, summary);
        app.preparse_callback([&app, &options, add_options](std::size_t) {
            app.add_flag("-j,--json", options.json, "Print JSON");
            add_options(app, options);
        });
    };
    add("status", "Show the modules, devices and addresses, and what is wrong", add_status);
    add("list", "List listeners and connections", add_list);
    add("why", "Explain recent failures", add_why);
    add("stats", "Show rates, retransmissions, rejects and connect times", add_stats);
}

void add_transfers(CLI::App& cmxx, transfer::Options& options)
{
    for (const transfer::JobHelp& help : transfer::job_help) {
        CLI::App& app = *cmxx.add_subcommand(help.name, help.summary);
        app.footer(fmt::format("{}\n\nExamples:\n{}", transfer::common_help, help.examples));
        app.preparse_callback([&](std::size_t) {
            add_data_options(app, help.job, options);
            add_link_options(app, options);
        });
        app.callback([&] {
            options.job = help.job;
            transfer::run(options);
        });
    }
    cmxx.footer(transfer::overview);
}

int complain_of_usage(const std::exception& error)
{
    fmt::print(stderr, "cmxx: {}; see --help\n", error.what());
    return exit_usage;
}

/// Leaves out the lists of excluded options, which would bury the descriptions.
class BriefHelp : public CLI::Formatter {
public:
    std::string make_option_opts(const CLI::Option* option) const override
    {
        const std::string full = CLI::Formatter::make_option_opts(option);
        return full.substr(0, full.find(" Excludes:"));
    }
};

int run(int argc, char** argv)
{
    CLI::App app("Tools for the RDMA connection manager", "cmxx");
    app.ignore_case()->require_subcommand(0, 1);
    app.option_defaults()->ignore_case();
    app.set_version_flag("--version", "cmxx " CMXX_VERSION, "Print the version and exit");
    app.formatter(std::make_shared<BriefHelp>());
    app.get_formatter()->column_width(34);

    inspect::Options inspect_options;
    add_inspections(app, inspect_options);
    bench::LifeOptions life_options;
    bench::ProbeOptions probe_options;
    // Adding options is most of the start-up time, so only the chosen subcommand gets its own.
    CLI::App& bench = *app.add_subcommand("bench", "Time connection set-up and teardown");
    bench.preparse_callback([&](std::size_t) { add_bench(bench, life_options, probe_options); });
    transfer::Options transfer_options;
    add_transfers(app, transfer_options);

    try {
        // As from --output=$UNSET. CLI11 would take the next argument for the value.
        for (const std::string_view argument : std::span(argv, argc))
            if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
                throw UsageError(fmt::format("{} has no value", argument));
        app.parse(argc, argv);
    } catch (const CLI::Success& help) {
        return app.exit(help);
    } catch (const CLI::RuntimeError& verdict) {
        return verdict.get_exit_code();
    } catch (const CLI::ParseError& error) {
        return complain_of_usage(error);
    } catch (const UsageError& error) {
        return complain_of_usage(error);
    }
    if (app.get_subcommands().empty()) {
        fmt::print(stderr, "{}", app.help());
        return exit_usage;
    }
    return 0;
}

} // namespace
} // namespace cmxx

int main(int argc, char** argv)
{
    try {
        return cmxx::run(argc, argv);
    } catch (const std::exception& error) {
        std::cout.flush(); // Keeps a report ahead of the error when both go to one file.
        std::cerr << "cmxx: " << error.what() << '\n';
        return cmxx::exit_failure;
    }
}
