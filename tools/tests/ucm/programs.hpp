// SPDX-License-Identifier: GPL-2.0
/// The subcommands. Each prints what it sees, and the guest tests judge that.
#pragma once

#include <cstdint>
#include <string>

namespace cmxx::ucm {

void run_walks(uint32_t first_seed, uint32_t count, unsigned steps);
void run_scenario(const std::string& name);
/// Goes on at least until the shell command `meanwhile` has ended.
void run_races(uint32_t seed, unsigned steps, const std::string& meanwhile);

} // namespace cmxx::ucm
