// SPDX-License-Identifier: GPL-2.0
/// The channel adapter, from INIT_HCA to CLOSE_HCA: its tables, and the way to them from outside.
#pragma once

#include "card/groups.hpp"
#include "card/queue_pair.hpp"

#include <unordered_set>

namespace cmxx::sim {

class Hca : Pinned {
public:
    Hca(Board& board, const Icm& icm, const prm::HcaParameters& parameters);

    /// Sends the event to the EQ that its type is mapped to. False if there is none.
    bool raise(const prm::Eqe& event);
    void map_events(u64 types, u32 eqn, bool map);

    void receive(Port& port, const Packet& packet);
    void on_port_state(const Port& port);
    void wait_for_link(u32 qpn);
    void on_link_ready();

    /// Refuses a QP in the reset state, of which the card knows nothing.
    QueuePair& active_qp(u32 number) const;
    void configure_special_qps(u32 base);
    /// 0 for a QP0 and 1 for a QP1.
    std::optional<unsigned> special_qp_kind(u32 qpn) const;

    void check_uar(u32 page) const;
    void check_doorbell_record(u64 address, u64 size) const;
    /// Converts an operand of an atomic operation to or from its form in the guest's memory.
    u64 host_order(u64 value) const;

    Board& board;
    const prm::HcaParameters parameters;
    prm::Diagnostics diagnostics{};
    Protection protection;
    Groups groups;
    QueueTable<EventQueue> eqs;
    QueueTable<CompletionQueue> cqs;
    QueueTable<SharedReceiveQueue> srqs;
    QueueTable<QueuePair> qps;

private:
    void receive_unicast(Port& port, const Packet& packet);
    void receive_multicast(Port& port, const Packet& packet);
    void report(const Port& port, const Packet& packet, const Refusal& refusal) const;

    std::array<std::optional<u32>, 64> eq_of_event_;
    u32 special_base_ = 0;
    /// QPs in the order in which they found their link full, and the same as a set.
    std::vector<u32> link_queue_;
    std::unordered_set<u32> in_link_queue_;
};

inline void increment(Be32& counter)
{
    counter = counter + 1;
}

} // namespace cmxx::sim
