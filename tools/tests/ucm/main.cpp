// SPDX-License-Identifier: GPL-2.0
#include <CLI/CLI.hpp>

#include "programs.hpp"

int main(int argc, char** argv)
try {
    using namespace cmxx::ucm;
    CLI::App app("Writes raw commands to /dev/infiniband/rdma_cm. For test guests only.");
    app.require_subcommand(1);
    uint32_t seed = 0;
    uint32_t count = 1;
    unsigned steps = 300;
    std::vector<std::string> addresses;
    std::string name;

    auto* walk = app.add_subcommand("walk", "Print transcripts of seeded commands; needs one CPU");
    walk->add_option("--seed", seed, "The first seed");
    walk->add_option("--count", count, "How many seeds");
    walk->add_option("--steps", steps, "For each seed");
    walk->callback([&] { run_walks(seed, count, steps); });

    auto* scenario = app.add_subcommand("scenario", "Print what one scenario sees; needs one CPU");
    scenario->add_option("name", name)->required();
    scenario->callback([&] { run_scenario(name); });

    auto* races = app.add_subcommand("races", "Threads share ids and channels until SIGTERM");
    races->add_option("--seed", seed);
    races->add_option("addresses", addresses, "Of this host")->required();
    races->callback([&] { run_races(seed, addresses); });

    CLI11_PARSE(app, argc, argv);
    return 0;
} catch (const std::exception& error) {
    std::cerr << "ucm-test: " << error.what() << '\n';
    return 1;
}
