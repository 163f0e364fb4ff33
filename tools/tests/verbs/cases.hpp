// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <span>

namespace cmxx::verbs {

class Device;

/// Throws if the card or its driver does anything but what the case expects.
struct Case {
    const char* group;
    const char* name;
    void (*run)(Device&);
};

std::span<const Case> transfer_cases();
std::span<const Case> queue_cases();
std::span<const Case> memory_cases();
std::span<const Case> protection_cases();
std::span<const Case> misuse_cases();
std::span<const Case> driver_cases();
std::span<const Case> overrun_cases();

/// Gives each `OPCODE[:OUTPUT]` to a card that has no driver, and prints its status.
void run_commands(const char* control_bar, std::span<char*> commands);

} // namespace cmxx::verbs
