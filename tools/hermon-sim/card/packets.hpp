// SPDX-License-Identifier: GPL-2.0
/// Builds what a QP sends, and says what a packet is part of.
#pragma once

#include "card/send_request.hpp"

namespace cmxx::sim {

class QueuePair;

/// A packet's place in its message.
struct Position {
    Action action;
    bool first;
    bool last;
};

/// Nothing for a response.
std::optional<Position> position_of_request(Operation operation);

/// At least one, even for no bytes.
u32 packets_for(u64 length, u32 mtu);

/// Addressed to the peer of a connected QP.
Packet packet_to_peer(const QueuePair& qp, Operation operation, u32 psn);

/// Packet number `index` of a request. For a read, it asks for the rest from there.
Packet request_packet(const QueuePair& qp, const SendRequest& request, u32 index, u32 psn);

} // namespace cmxx::sim
