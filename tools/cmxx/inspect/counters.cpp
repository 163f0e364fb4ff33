// SPDX-License-Identifier: GPL-2.0
#include "inspect/counters.hpp"

#include "inspect/sysfs.hpp"
#include "text.hpp"

namespace cmxx::inspect {
namespace {

Counts read_counts(const Path& directory)
{
    Counts counts;
    for (const Path& file : entries(directory))
        counts[file.filename()] = whole_number(first_line(file)).value_or(0);
    return counts;
}

} // namespace

std::vector<PortCounters> read_port_counters()
{
    std::vector<PortCounters> ports;
    for (const Path& device : entries(device_class)) {
        for (const Path& port : entries(device / "ports")) {
            if (Counts again = read_counts(port / "cm_tx_retries"); !again.empty()) {
                const unsigned number = whole_number(port.filename().string()).value_or(0);
                ports.push_back({device.filename(), number, std::move(again),
                                 read_counts(port / "cm_rx_drops")});
            }
        }
    }
    return ports;
}

} // namespace cmxx::inspect
