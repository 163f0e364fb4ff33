// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "inspect/statistics.hpp"

namespace cmxx::inspect {

/// In Prometheus's text format, version 0.0.4.
void print_prometheus(const Snapshot& snapshot);

} // namespace cmxx::inspect
