// SPDX-License-Identifier: GPL-2.0
/// The subcommands. Each prints what it sees, and the guest tests judge that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cmxx::ucm {

void run_walks(uint32_t first_seed, uint32_t count, unsigned steps);
void run_scenario(const std::string& name);
// Its scenarios for the newer commands.
void own_events();
void many_own_events();
void no_services();
void services();
void silent_administrator();

/// Listens on and connects to `addresses`, which are this host's, until SIGTERM.
[[noreturn]] void run_races(uint32_t seed, const std::vector<std::string>& addresses);

} // namespace cmxx::ucm
