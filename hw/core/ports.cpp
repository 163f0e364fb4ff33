// SPDX-License-Identifier: GPL-2.0
#include "hw/core/ports.hpp"

namespace cmxx::hermon {

Result<> Ports::open(unsigned count)
{
    for (unsigned port = 1; port <= min(count, prm::max_ports); ++port) {
        prm::PortCapabilities& found = ports_[port - 1];
        TRY(commands_.run(
            {.opcode = prm::Command::query_port, .modifier = port, .output = room_in(found)}));
        if (!found.infiniband) {
            chip_.inform("port %u cannot do InfiniBand; it and later ports stay unused", port);
            break;
        }
        count_ = port;
    }
    return require(count_, ENODEV);
}

Result<> Ports::start(unsigned port)
{
    return commands_.run({.opcode = prm::Command::init_port, .modifier = port});
}

void Ports::stop(unsigned port)
{
    // A port holds no memory, and CLOSE_HCA closes it anyway.
    ignore(commands_.run({.opcode = prm::Command::close_port, .modifier = port}));
}

Result<> Ports::set_capability_mask(unsigned port, u32 mask, bool reset_q_key_violations)
{
    prm::PortSettings settings{};
    settings.reset_q_key_violations = reset_q_key_violations;
    settings.capability_mask = mask;
    return apply(port, settings);
}

/// The lanes share the port's buffers, so the firmware may refuse as many with a large MTU.
Result<> Ports::widen(unsigned port, u32 mask)
{
    prm::PortSettings settings{};
    settings.set_mtu = 1;
    settings.mtu = prm::largest_mtu;
    settings.set_virtual_lanes = 1;
    settings.capability_mask = mask;
    for (unsigned lanes = prm::most_virtual_lanes;; lanes /= 2) {
        settings.virtual_lanes = lanes;
        const Result<> result = apply(port, settings);
        if (result.status() != -ENOMEM || lanes == 1)
            return result;
    }
}

Result<> Ports::apply(unsigned port, const prm::PortSettings& settings)
{
    return commands_.run({.opcode = prm::Command::set_port,
                          .modifier = port,
                          .variant = prm::modifier::port_infiniband,
                          .input = bytes_of(settings)});
}

} // namespace cmxx::hermon
