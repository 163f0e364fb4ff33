// SPDX-License-Identifier: GPL-2.0
/// Between the small packets of a simulation and the MADs that a machine reads and writes.
#pragma once

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator {

wire::Mad to_mad(const Packet& packet);
/// `draft` stands for the fields that the consumer writes.
Packet to_packet(const wire::Mad& mad, const Arguments& draft, Id author);

} // namespace cmxx::simulator
