// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "card/test/driver.hpp"

namespace cmxx::sim::test {

/// Sends, writes, reads and atomics arrive whole and once, though packets are lost.
void survives_loss(Machine& machine);
/// What only a wrong driver can do gets its status, and one line in the log.
void refuses_driver_faults(Machine& machine);
/// Commands fail or go unanswered as asked, and a catastrophic error lasts until a reset.
void applies_faults(Machine& machine);
/// Random accesses, commands, WQEs and packets leave a card that a reset makes whole.
void survives_noise(Machine& machine);

} // namespace cmxx::sim::test
