// SPDX-License-Identifier: GPL-2.0
/// Many short worlds, each of which depends on its seed alone.
#pragma once

#include "base/types.hpp"

namespace cmxx::simulator::chaos {

/// Prints what the worlds reached. Fails at the first violation, or if something never happened.
bool run_campaign(u64 first_seed, u64 worlds);
/// Prints all that happens in one world.
bool replay(u64 seed);

} // namespace cmxx::simulator::chaos
