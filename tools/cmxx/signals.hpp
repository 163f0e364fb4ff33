// SPDX-License-Identifier: GPL-2.0
#pragma once

namespace cmxx {

/// Interrupts blocking calls once a second. An event loop can then keep a deadline while it
/// blocks in librdmacm, without paying for a poll() before every event.
void start_ticking(unsigned first_tick_seconds = 1);

/// Makes Ctrl-C and SIGTERM interrupt blocking calls instead of ending the process.
void catch_stop_requests();
bool stop_requested();

} // namespace cmxx
