// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/options.hpp"

namespace cmxx::transfer {

/// Checks the options, connects, and moves the data. Throws unless all of it arrived intact.
void run(const Options& options);

} // namespace cmxx::transfer
