// SPDX-License-Identifier: GPL-2.0
// What is wrong with a host's set-up.
#pragma once

#include "inspect/counters.hpp"
#include "inspect/devices.hpp"
#include "inspect/modules.hpp"

namespace cmxx::inspect {

struct Setup {
    Modules modules;
    std::vector<Device> devices;
    std::vector<PortCounters> counters;
};

struct Finding {
    /// A healthy host can have notes.
    enum class Severity { problem, note };

    Severity severity;
    /// Stable, for programs.
    const char* slug;
    std::string text;
    std::string remedy;
};

/// Problems come first. It also tries what this process is allowed.
std::vector<Finding> diagnose(const Setup& setup);

} // namespace cmxx::inspect
