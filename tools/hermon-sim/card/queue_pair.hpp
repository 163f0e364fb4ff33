// SPDX-License-Identifier: GPL-2.0
/// A QP that has left the reset state: its context, its state, and what its two halves share.
#pragma once

#include "card/completion_queue.hpp"
#include "card/requester.hpp"
#include "card/responder.hpp"

namespace cmxx::sim {

class QueuePair : Pinned {
public:
    /// Packets that one half of a QP sends before the others have a turn.
    static constexpr unsigned burst = 16;

    /// Enters the init state.
    QueuePair(Hca& hca, u32 number, const prm::QpContext& wanted);

    /// Any transition that neither starts nor ends in reset or error.
    void modify(prm::Command command, const prm::QpMailbox& mailbox, bool report_drained);
    void enter_error();
    /// Leaves no completion of this QP delayed.
    void settle();
    prm::QpContext query() const;

    void ring_doorbell(u32 uar);
    /// Refuses a packet that is not for this QP as it now is.
    void receive(Port& port, const Packet& packet);
    /// The link has room again.
    void resume();

    prm::QpState state() const { return context.state; }
    prm::Service service() const { return context.service; }
    Service wire_service() const;
    bool is_connected() const { return wire_service() != Service::ud; }
    bool is_sending() const;
    u32 mtu() const { return prm::mtu_bytes(context.mtu); }
    Port& port() const;
    u16 p_key() const { return port().settings.pkeys[context.path.p_key_index]; }
    Accessor accessor() const { return {context.pd, number, context.may_use_reserved_lkey != 0}; }
    Scheduler& scheduler() const;

    // For the two halves.
    /// If not, `resume` will be called when it has.
    bool link_has_room();
    void complete(prm::Cqe completion, bool solicited);
    void complete_in_error(bool is_send, u16 wqe, prm::Syndrome syndrome);
    void on_send_error();
    void on_send_queue_idle();
    void raise(prm::EventType type);
    void report(const Refusal& refusal) const;

    Hca& hca;
    const u32 number;
    prm::QpContext context;
    Requester requester;
    Responder responder;

private:
    u8 match_partition(Port& port, const Packet& packet) const;
    void receive_datagram(Port& port, const Packet& packet);
    void on_broken_cq();

    std::shared_ptr<CompletionQueue> send_cq_;
    std::shared_ptr<CompletionQueue> receive_cq_;
    bool established_ = false;
    bool report_drained_ = false;
    Timer broken_cq_;
};

std::string_view name_of(prm::QpState state);
/// The completion for a fault in a WQE, or in the memory that it names.
prm::Syndrome local_syndrome(const Refusal& refusal);

} // namespace cmxx::sim
