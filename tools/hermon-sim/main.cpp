// SPDX-License-Identifier: GPL-2.0
#include "control.hpp"
#include "simulation.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

namespace cmxx::sim {
namespace {

constexpr int exit_usage = 2;
constexpr int exit_signalled = 128;

int run(const Options& options)
{
    Loop loop;
    Simulation simulation(loop, options);
    std::optional<Control> control;
    if (!options.control.empty())
        control.emplace(loop, options.control, simulation);
    return simulation.run();
}

/// Dies of the signal that QEMU died of, if any, but leaves the core file to QEMU.
int imitate(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    const int signal = WTERMSIG(status);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, signal);
    sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
    return exit_signalled + signal;
}

} // namespace
} // namespace cmxx::sim

int main(int argc, char** argv)
{
    using namespace cmxx::sim;
    try {
        const auto options = parse_options({argv, argv + argc});
        return options ? imitate(run(*options)) : EXIT_SUCCESS;
    } catch (const cmxx::UsageError& error) {
        std::fprintf(stderr, "hermon-sim: %s; see --help\n", error.what());
        return exit_usage;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "hermon-sim: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
