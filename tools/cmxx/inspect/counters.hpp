// SPDX-License-Identifier: GPL-2.0
// What ib_cm counts for each port, in sysfs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cmxx::inspect {

using Counts = std::map<std::string, std::uint64_t>;

struct PortCounters {
    std::string device;
    unsigned port;
    /// By kind of message.
    Counts retransmissions;
    /// Received packets, by reason. Linux's ib_cm does not count them.
    Counts drops;
};

/// iWARP's ports have none.
std::vector<PortCounters> read_port_counters();

} // namespace cmxx::inspect
