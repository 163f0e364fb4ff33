// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/options.hpp"

#include <string>
#include <vector>

/// `cmxx bench`. Each form prints its report, and throws if anything failed.
namespace cmxx::bench {

/// Times connection lives, or serves another host that does.
void run_lives(const LifeOptions& options);

/// Times one operation among many ids.
void run_probe(const ProbeOptions& options);
std::vector<std::string> probe_names();

} // namespace cmxx::bench
