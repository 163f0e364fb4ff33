// SPDX-License-Identifier: GPL-2.0
/// What Mellanox's documents call the commands and their statuses.
#pragma once

#include "hw/prm/commands.hpp"

namespace cmxx::hermon {

const char* name_of(prm::Command opcode);

struct Meaning {
    const char* text;
    int error;
};

Meaning meaning_of(prm::Status status);

} // namespace cmxx::hermon
