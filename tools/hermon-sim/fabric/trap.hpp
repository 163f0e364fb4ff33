// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "fabric/management.hpp"
#include "fabric/node.hpp"

namespace cmxx::sim {

/// Tells a port's subnet manager of the latest change, and repeats it until that is repressed.
class TrapSender {
public:
    enum class Trap : u16 { link_state = 128, capabilities = 144 };

    TrapSender(Scheduler& scheduler, const NodePort& port, std::function<void(Packet)> send);

    void raise(Trap trap);
    /// Stops repeating if `mad` is the manager's answer.
    void notice_repression(const wire::Mad& mad);

private:
    void send_once();

    const NodePort& port_;
    std::function<void(Packet)> send_;
    Timer timer_;
    Trap trap_{};
    u64 transaction_ = 0;
    unsigned tries_left_ = 0;
};

} // namespace cmxx::sim
