// SPDX-License-Identifier: GPL-2.0
/// What glue.c does for the consumer.
#pragma once

#include "kernel/linux.hpp"

extern "C" {
unsigned cm_stress_seed();
/// One of the module's addresses. `address` must have room for any IP address.
int cm_stress_address(unsigned choice, const char* port, void* address);
bool cm_stress_hold_device(ib_device* device);
/// Warns unless the promise was kept.
void cm_stress_expect(bool kept, const char* promise);
void cm_stress_report(const char* what, const char* event, unsigned times);
}
