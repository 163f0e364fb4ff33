// SPDX-License-Identifier: GPL-2.0
// The JSON form of each subcommand's output. nlohmann-json is slow to compile, so it is all here.
#pragma once

#include "inspect/findings.hpp"
#include "inspect/statistics.hpp"

#include <chrono>
#include <deque>

namespace cmxx::inspect {

using Time = std::chrono::system_clock::time_point;

void print_json(const Setup& setup, const std::vector<Finding>& findings, bool healthy);
void print_json(const std::vector<const abi::Id*>& ids);
void print_json(const std::deque<abi::Failure>& failures, Time now);
/// On one line. The rates come from `recent`.
void print_json(const Snapshot& all, const Snapshot& recent);

} // namespace cmxx::inspect
