// SPDX-License-Identifier: GPL-2.0
/// Tells rdma_cm of the requests that never reach it, so that it can tell the administrator.
#pragma once

#include "mad/packet.hpp"

namespace cmxx::mad {

/// `request` is a REQ or a SIDR_REQ. `source` is the GID table entry that it was sent to, or null.
[[gnu::cold]] void report_refusal(Port& port, const Packet& request, const ib_gid_attr* source,
                                  cmxx_refusal_reason reason);

} // namespace cmxx::mad
