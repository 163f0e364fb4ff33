// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace cmxx::limits {

/// Writes and checks random blocks until SIGTERM, and then checks them all.
void exercise_disk(const std::string& path, uint32_t seed);

struct Flood {
    std::string source;
    std::string target;
    std::span<const uint16_t> ports;
    unsigned count;
    /// Look-ups, answers to nothing and malformed messages go between the requests.
    bool mixed;
};

/// Sends CM messages with ever new ids from the first RoCE device, and reads no answer.
void send_flood(const Flood& flood);

/// Stops itself, makes the kernel hold `count` of a kind of thing, and stops itself again.
void hoard(const std::string& kind, unsigned count);

/// Prints what a second network namespace can do to a listener in this one. Needs one CPU.
void probe_namespaces();

} // namespace cmxx::limits
