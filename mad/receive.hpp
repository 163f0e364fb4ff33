// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "mad/packet.hpp"

namespace cmxx::mad {

/// For the port's receive callback. One work item serves all of a port's receives, send
/// completions and path queries, so nothing in here waits for any of those.
void receive(Port& port, Packet packet);

} // namespace cmxx::mad
