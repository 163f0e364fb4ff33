// SPDX-License-Identifier: GPL-2.0
/// Tests the card without a guest.
#include "card/test/cases.hpp"

#include <algorithm>
#include <charconv>

using namespace cmxx;
using namespace cmxx::sim::test;

namespace {

struct Case {
    std::string_view name;
    void (*run)(Machine&);
};

constexpr Case cases[] = {
    {"loss", survives_loss},
    {"refusals", refuses_driver_faults},
    {"faults", applies_faults},
    {"noise", survives_noise},
};

bool parse_seed(std::string_view text, u64& seed)
{
    const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
    return error == std::errc{} && end == text.end();
}

bool passes(const Case& chosen, u64 seed)
{
    Machine machine(seed);
    try {
        chosen.run(machine);
    } catch (const std::runtime_error& error) {
        fmt::print(stderr, "{}\nlast line of the log: {}\n", error.what(), machine.last_line);
        return false;
    }
    for (const auto& [name, count] : machine.counters.values())
        fmt::print("{} {}\n", name, count);
    return true;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): anything but a failed expectation is a crash
int main(int argc, char** argv)
{
    const Case* chosen = std::ranges::find(cases, argc == 3 ? argv[1] : "", &Case::name);
    u64 seed = 0;
    if (chosen == std::end(cases) || !parse_seed(argv[2], seed)) {
        fmt::print(stderr, "usage: hermon-card-test loss|refusals|faults|noise SEED\n");
        return 2;
    }
    return passes(*chosen, seed) ? 0 : 1;
}
