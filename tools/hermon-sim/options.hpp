// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/error.hpp"
#include "faults.hpp"

#include <string>

namespace cmxx::sim {

inline constexpr unsigned most_cards = 8;

struct Options {
    unsigned cards = 1;
    /// How many of each card's ports have a cable.
    unsigned ports = 1;
    std::string fabric;
    std::optional<u8> member;
    std::string control;
    std::string log;
    std::string capture;
    u64 seed = 1;
    Faults faults;
    std::vector<std::string> command;
};

/// Nothing if the user asked for help, and got it.
std::optional<Options> parse_options(std::span<char*> arguments);
/// Reads a line of the same fault options.
Faults parse_faults(const std::string& line);

} // namespace cmxx::sim
