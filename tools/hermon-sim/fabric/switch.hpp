// SPDX-License-Identifier: GPL-2.0
/// A switch that forwards as its subnet manager tells it to. IBA 18.
#pragma once

#include "bus/counters.hpp"
#include "fabric/trap.hpp"

namespace cmxx::sim {

class Switch : public Node {
public:
    static constexpr u8 port_count = 32;

    /// `sent` sees the packets that the switch itself makes.
    Switch(u64 guid, std::string description, Scheduler& scheduler, Counters& counters,
           std::function<void(const Packet&)> sent);

    /// Port 0 is the switch's own.
    NodePort& port(u8 number) override { return ports_.at(number); }
    MadStatus serve(Query& query) override;

private:
    static constexpr u8 no_route = 0xff;
    static constexpr size_t multicast_capacity = 1024;
    static constexpr size_t ports_per_mask = 16;

    class SwitchPort : public NodePort {
    public:
        SwitchPort(Switch& owner, u8 number);
        using NodePort::transmit;

    private:
        void receive(Packet packet) override;
        void changed(PortChange change) override;
        bool backed_up() const override;
        void ready() override;

        Switch& switch_;
    };

    Lid lid() const { return ports_[0].lid(); }
    void forward(Packet packet, u8 arrival);
    void replicate(const Packet& packet, u8 arrival);
    void leave_by(u8 exit, Packet packet, u8 arrival);
    void drop(u8 arrival, std::string_view counter);

    void consume(const Packet& packet, u8 arrival);
    void steer(wire::Mad mad, u8 arrival);
    void originate(Packet packet);

    MadStatus serve_switch_info(Query& query);

    Counters& counters_;
    std::function<void(const Packet&)> sent_;
    std::deque<SwitchPort> ports_;
    TrapSender traps_;

    std::vector<u8> linear_table_ = std::vector<u8>(first_multicast_lid, no_route);
    /// For each group of 16 ports, a mask for each multicast LID.
    std::array<std::array<u16, multicast_capacity>, port_count / ports_per_mask + 1> masks_{};
    Lid linear_top_ = 0;
    u8 lifetime_ = 0;
    bool port_state_changed_ = false;
};

} // namespace cmxx::sim
