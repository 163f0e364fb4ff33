// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/core/commands.hpp"
#include "hw/prm/port.hpp"

namespace cmxx::hermon {

/// The InfiniBand ports. They count from 1.
class Ports : Pinned {
public:
    Ports(Chip& chip, Commands& commands) : chip_(chip), commands_(commands) {}

    /// Stops at the first port that cannot do InfiniBand.
    Result<> open(unsigned count);

    unsigned count() const { return count_; }
    const prm::PortCapabilities& capabilities(unsigned port) const { return ports_[port - 1]; }

    /// Raises the MTU and the virtual lanes from the flash's defaults to the most that the port can
    /// do. The mask is PortInfo's present one.
    Result<> widen(unsigned port, u32 mask);
    /// Lets the link come up. The port's QP0 must be ready to receive.
    Result<> start(unsigned port);
    /// Before its QP0 stops.
    void stop(unsigned port);
    /// The mask is PortInfo's.
    Result<> set_capability_mask(unsigned port, u32 mask, bool reset_q_key_violations);

private:
    Result<> apply(unsigned port, const prm::PortSettings& settings);

    Chip& chip_;
    Commands& commands_;
    unsigned count_ = 0;
    std::array<prm::PortCapabilities, prm::max_ports> ports_{};
};

} // namespace cmxx::hermon
