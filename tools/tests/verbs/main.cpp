// SPDX-License-Identifier: GPL-2.0
#include "tests/verbs/fixture.hpp"

#include <cstdio>

namespace cmxx::verbs {
namespace {

constexpr const char* usage = "usage: verbs-test DEVICE {GROUP | CASE}...\n"
                              "       verbs-test --commands BAR-FILE OPCODE[:OUTPUT]...";

bool passes(const Case& one, Device& device)
{
    try {
        one.run(device);
        fmt::print("ok {}\n", one.name);
        return true;
    } catch (const std::exception& error) {
        fmt::print("FAILED {}: {}\n", one.name, error.what());
        return false;
    }
}

unsigned count_failures(Device& device, std::string_view wanted)
{
    unsigned ran = 0;
    unsigned failed = 0;
    for (const auto cases : {transfer_cases(), queue_cases(), memory_cases(), protection_cases(),
                             misuse_cases(), driver_cases(), overrun_cases()}) {
        for (const Case& one : cases) {
            if (wanted == one.group || wanted == one.name) {
                ++ran;
                failed += !passes(one, device);
            }
        }
    }
    if (!ran)
        fail("there is no group or case {}", wanted);
    return failed;
}

int run(std::span<char*> arguments)
{
    if (arguments.size() < 2)
        fail("{}", usage);
    if (arguments[0] == std::string_view("--commands")) {
        run_commands(arguments[1], arguments.subspan(2));
        return 0;
    }

    Device device(arguments[0]);
    unsigned failed = 0;
    for (const char* wanted : arguments.subspan(1))
        failed += count_failures(device, wanted);
    return failed != 0;
}

} // namespace
} // namespace cmxx::verbs

int main(int count, char** arguments)
{
    setlinebuf(stdout);
    try {
        return cmxx::verbs::run({arguments + 1, arguments + count});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "verbs-test: %s\n", error.what());
        return 2;
    }
}
