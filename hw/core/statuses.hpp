// SPDX-License-Identifier: GPL-2.0
/// What the status of a command means, in words and as an errno.
#pragma once

#include "hw/prm/commands.hpp"

namespace cmxx::hermon {

struct Meaning {
    const char* text;
    int error;
};

Meaning meaning_of(prm::Status status);

} // namespace cmxx::hermon
