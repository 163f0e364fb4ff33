// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cma/iwarp/portmap/port_mapper.hpp"

namespace cmxx::iwarp {

/// Receives the daemon's messages from ib_core. There can be only one.
class Inbox : Pinned {
public:
    void open(PortMapper& port_mapper);
    /// Waits for the messages that are being handled.
    ~Inbox();
};

} // namespace cmxx::iwarp
