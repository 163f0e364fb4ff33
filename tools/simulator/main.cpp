// SPDX-License-Identifier: GPL-2.0
/// cmxx-simulate: runs the scenarios with each policy on each end, and prints the figures;
/// or tries the protocol's invariants in random worlds.
#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tools/simulator/chaos/campaign.hpp"
#include "tools/simulator/scenario.hpp"

using namespace cmxx;
using namespace cmxx::simulator;
using Json = nlohmann::ordered_json;

namespace {

/// Client, then server.
constexpr std::array<std::pair<const char*, Pairing>, 4> pairings{{
    {"linux-linux", {Policy::fixed_timer, Policy::fixed_timer}},
    {"ours-linux", {Policy::ours, Policy::fixed_timer}},
    {"linux-ours", {Policy::fixed_timer, Policy::ours}},
    {"ours-ours", {Policy::ours, Policy::ours}},
}};

double seconds(Micros time)
{
    return static_cast<double>(time) / second;
}

Json describe(const Outcome& outcome)
{
    const bool gave_up = outcome.soonest_give_up != never;
    return {{"seconds", seconds(outcome.elapsed)},
            {"established", outcome.established},
            {"failed", outcome.failed},
            {"mads", outcome.mads},
            {"retries", outcome.retries},
            {"overflows", outcome.overflows},
            {"soonest_give_up", gave_up ? Json(seconds(outcome.soonest_give_up)) : Json()},
            {"violations", outcome.violations}};
}

Json run(const Scenario& scenario, u64 seed)
{
    Json row{{"scenario", scenario.name}, {"work", scenario.work}, {"linux_measured", nullptr}};
    if (scenario.measured.second)
        row["linux_measured"] = scenario.measured;
    for (const auto& [name, pairing] : pairings)
        row["simulated"][name] = describe(simulate(scenario, pairing, seed));
    return row;
}

void print_heading(u64 seed)
{
    fmt::print("Simulated seconds (seed {}), by client-server; * some connections failed\n", seed);
    fmt::print("{:15}{:32}", "scenario", "work");
    for (const auto& [name, pairing] : pairings)
        fmt::print("{:>12}", name);
    fmt::print("  real Linux\n");
}

void print_row(const Json& row)
{
    fmt::print("{:15}{:32}", row["scenario"].get<std::string>(), row["work"].get<std::string>());
    for (const Json& figure : row["simulated"])
        fmt::print("{:11.2f}{}", figure["seconds"].get<double>(), figure["failed"] > 0 ? '*' : ' ');
    if (const Json& range = row["linux_measured"]; !range.is_null())
        fmt::print("  {} to {}", range[0].get<u32>(), range[1].get<u32>());
    fmt::print("\n");
}

/// Returns whether there were any.
bool report_violations(const Json& row)
{
    bool any = false;
    for (const auto& [name, figure] : row["simulated"].items())
        for (const Json& invariant : figure["violations"]) {
            fmt::print(stderr, "{}, {}: not true that {}\n", row["scenario"].get<std::string>(),
                       name, invariant.get<std::string>());
            any = true;
        }
    return any;
}

int run_command(int argument_count, char** arguments)
{
    std::vector<std::string> known;
    known.reserve(scenarios.size());
    for (const Scenario& scenario : scenarios)
        known.push_back(scenario.name);

    std::vector<std::string> chosen;
    u64 seed = 1;
    bool as_json = false;
    u64 worlds = 0;
    u64 replayed = 0;
    CLI::App app("Runs the protocol code against a model of Linux's policy, in virtual time.");
    auto* some = app.add_option("scenario", chosen, "Only these")->check(CLI::IsMember(known));
    auto* seeded = app.add_option("--seed", seed, "The same seed gives the same figures")
                       ->capture_default_str();
    auto* json = app.add_flag("--json", as_json, "Print every count, as JSON");
    auto* campaign =
        app.add_option("--chaos", worlds, "Check so many random worlds, from --seed on")
            ->check(CLI::PositiveNumber)
            ->excludes(some, json);
    auto* replay = app.add_option("--replay", replayed, "Trace the random world with this seed")
                       ->excludes(some, json, seeded, campaign);
    CLI11_PARSE(app, argument_count, arguments);

    if (*campaign)
        return chaos::run_campaign(seed, worlds) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (*replay)
        return chaos::replay(replayed) ? EXIT_SUCCESS : EXIT_FAILURE;

    if (!as_json)
        print_heading(seed);
    Json rows = Json::array();
    bool violated = false;
    for (const Scenario& scenario : scenarios) {
        if (!chosen.empty() && std::ranges::find(chosen, scenario.name) == chosen.end())
            continue;
        rows.push_back(run(scenario, seed));
        if (!as_json)
            print_row(rows.back());
        violated |= report_violations(rows.back());
    }
    if (as_json)
        fmt::print("{}\n", rows.dump(1));
    return violated ? EXIT_FAILURE : EXIT_SUCCESS;
}

} // namespace

int main(int argument_count, char** arguments)
{
    try {
        return run_command(argument_count, arguments);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "cmxx-simulate: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
