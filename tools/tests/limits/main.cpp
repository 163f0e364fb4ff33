// SPDX-License-Identifier: GPL-2.0
#include <cstdio>
#include <vector>

#include "programs.hpp"
#include "tools/cmxx/error.hpp"

namespace {

constexpr auto usage = R"(for test guests only. Give one of:
    disk DEVICE SEED
    requests|flood SOURCE TARGET COUNT PORT...
    hoard KIND COUNT
    namespaces)";

void run(const std::vector<std::string>& words)
{
    using namespace cmxx::limits;
    const auto number = [&](size_t at) { return static_cast<uint32_t>(std::stoul(words[at])); };
    const std::string command = words.empty() ? "" : words[0];
    if (command == "disk" && words.size() == 3) {
        exercise_disk(words[1], number(2));
    } else if ((command == "requests" || command == "flood") && words.size() > 4) {
        std::vector<uint16_t> ports;
        for (size_t at = 4; at < words.size(); ++at)
            ports.push_back(number(at));
        send_flood({words[1], words[2], ports, number(3), command == "flood"});
    } else if (command == "hoard" && words.size() == 3) {
        hoard(words[1], number(2));
    } else if (command == "namespaces" && words.size() == 1) {
        probe_namespaces();
    } else {
        cmxx::fail("{}", usage);
    }
}

} // namespace

int main(int argc, char** argv)
try {
    setlinebuf(stdout);
    run({argv + 1, argv + argc});
    return 0;
} catch (const std::exception& error) {
    fmt::print(stderr, "limits-test: {}\n", error.what());
    return 1;
}
