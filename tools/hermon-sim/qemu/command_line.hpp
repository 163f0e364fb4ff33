// SPDX-License-Identifier: GPL-2.0
/// Adapts a user's QEMU command to having cards outside the process.
#pragma once

#include "base/types.hpp"

#include <string>
#include <vector>

namespace cmxx::sim {

struct CommandLine {
    /// Makes the guest's RAM shareable and TCG single-threaded. Throws if the command rules out
    /// either.
    explicit CommandLine(const std::vector<std::string>& given);

    void add(std::string option, std::string value);

    std::vector<std::string> words;
    /// The guest's clock counts instructions.
    bool is_counted = false;
};

} // namespace cmxx::sim
