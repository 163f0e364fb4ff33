// SPDX-License-Identifier: GPL-2.0
/// The kinds of packet that are counted, and that faults can be aimed at.
#pragma once

#include "bus/counters.hpp"
#include "fabric/packet.hpp"

namespace cmxx::sim {

/// `mad` is any management datagram that is none of the three before it; `ud` is any other
/// datagram.
enum class Traffic : u8 { smp, sa, cm, mad, ud, uc, rc };

inline constexpr std::array<std::string_view, 7> traffic_names = {"smp", "sa", "cm", "mad",
                                                                  "ud",  "uc", "rc"};

Traffic traffic_of(const Packet& packet);

/// Adds to "packets.KIND" and, for a request to the subnet administrator, "sa_queries.ATTRIBUTE".
void count(const Packet& packet, Counters& counters);

} // namespace cmxx::sim
