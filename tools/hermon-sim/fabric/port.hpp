// SPDX-License-Identifier: GPL-2.0
/// A channel adapter as the subnet sees it: a node with two ports.
#pragma once

#include "bus/timer.hpp"
#include "fabric/link.hpp"
#include "fabric/node.hpp"
#include "fabric/trap.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::sim {

class Adapter;

/// Hooks may be empty. `on_receive` and `on_ready` never run inside a call from the card;
/// `on_change` may run inside `process_mad` and `set_enabled`.
class Port : public NodePort {
public:
    Port(Adapter& adapter, u8 number, Scheduler& scheduler);

    /// Packets for this port's LIDs, for any multicast LID, and all that are on VL 15. Checking
    /// P_Keys, Q_Keys and GIDs is the card's job.
    std::function<void(const Packet&)> on_receive;
    std::function<void(PortChange)> on_change;
    /// Runs when `congested` has turned false.
    std::function<void()> on_ready;

    /// Sees each packet that the card sends, and says how long it takes; nothing if it is lost.
    std::function<std::optional<Duration>(const Packet&)> tap;

    /// A packet for one of this port's own LIDs comes back, and a multicast one goes both ways.
    /// Only VL 15 leaves a port that is not active.
    void send(Packet packet);
    /// Returns a packet to this port, whatever its address.
    void loop_back(Packet packet);
    /// The link is out of credit: start no more packets until `on_ready`. There is ample room
    /// for acknowledgements; beyond that, packets are dropped and counted.
    bool congested() const;

    /// Gives a request to the subnet management or performance agent, and replaces it with the
    /// response. False if they refuse it. A directed route's direction bit is left alone.
    bool process_mad(wire::Mad& mad, bool check_mkey);

private:
    void receive(Packet packet) override;
    void changed(PortChange change) override;
    void ready() override;

    void launch(Packet packet, PacketQueue& delayed, void (Port::*route)(Packet));
    void route_by_address(Packet packet);
    void route_to_self(Packet packet);

    Adapter& adapter_;
    PacketQueue looped_;
    PacketQueue delayed_;
    PacketQueue delayed_loops_;
    Timer wake_;
    TrapSender traps_;
};

class Adapter : public Node {
public:
    static constexpr u8 port_count = 2;

    /// The ports' GUIDs follow `guid`.
    Adapter(u64 guid, std::string description, Scheduler& scheduler);

    /// `number` is 1 or 2.
    Port& port(u8 number) override { return ports_.at(number - 1); }
    /// As after power-on: links down, and the subnet manager's settings forgotten.
    void reset();

private:
    std::array<Port, port_count> ports_;
};

} // namespace cmxx::sim
