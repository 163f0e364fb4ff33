// SPDX-License-Identifier: GPL-2.0
/// A send WQE, read and taken apart.
#pragma once

#include "card/receive_queue.hpp"

namespace cmxx::sim {

/// What the transport has to do for an opcode.
enum class Action : u8 { send, write, read, atomic, local };

struct SendRequest {
    /// Refuses a WQE that is malformed, or that the service does not offer.
    SendRequest(const WqeRing& ring, u32 counter, prm::Service service, ScatterList empty);

    prm::SendOpcode opcode() const { return control.opcode; }

    u32 counter;
    Action action;
    prm::ControlSegment control;
    /// Those that the opcode and the service do not use are zero.
    prm::RemoteSegment remote{};
    prm::AtomicSegment atomic{};
    union {
        prm::DatagramSegment datagram{};
        prm::BindSegment bind;
        prm::FastRegisterSegment fast_register;
        prm::InvalidateSegment invalidate;
    };
    ScatterList data;
};

} // namespace cmxx::sim
