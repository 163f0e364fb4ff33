// SPDX-License-Identifier: GPL-2.0
/// What the command line and the control socket can ask to go wrong.
#pragma once

#include "bus/timer.hpp"
#include "fabric/traffic.hpp"

#include <set>

namespace cmxx::sim {

struct LinkFault {
    u8 port;
    bool up;
    Duration after;
};

struct FirmwareFault {
    u16 opcode;
    /// The command is never answered if there is none.
    std::optional<u8> status;
    unsigned skip;
    unsigned count;
};

/// What is left out stays as it was.
struct Faults {
    /// All cards if there is none.
    std::optional<unsigned> card;
    std::optional<std::set<Traffic>> affected;
    std::optional<double> drop;
    std::optional<unsigned> drop_next;
    std::optional<Duration> delay;
    std::optional<Duration> jitter;
    std::optional<Duration> completion_delay;
    std::vector<LinkFault> links;
    std::vector<FirmwareFault> commands;
    bool catastrophic_error = false;
};

} // namespace cmxx::sim
