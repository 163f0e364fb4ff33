// SPDX-License-Identifier: GPL-2.0
/// The least of a driver that gets two QPs talking, written with the layouts alone.
#pragma once

#include "card/test/machine.hpp"
#include "hw/prm/completion.hpp"
#include "hw/prm/firmware.hpp"
#include "hw/prm/memory.hpp"
#include "hw/prm/qp.hpp"

namespace cmxx::sim::test {

/// It has one of everything but QPs, and each is the first that the firmware does not reserve.
class Driver {
public:
    static constexpr u32 pd = 4;
    static constexpr u32 uar = 128;
    static constexpr u32 eqn = 4;
    static constexpr u32 cqn = 128;
    static constexpr u32 srqn = 64;
    static constexpr u32 first_qpn = 64;
    static constexpr u32 first_mpt = 16;
    /// The region, at virtual address zero, and the two that follow it.
    static constexpr u32 key = prm::public_key(first_mpt);
    static constexpr u32 window_key = prm::public_key(first_mpt + 1);
    static constexpr u32 fast_key = prm::public_key(first_mpt + 2);
    static constexpr u32 region_size = 4 << 20;
    static constexpr u32 q_key = 0x1234;
    static constexpr unsigned log_wqes = 6;
    static constexpr u32 stride = 128;

    struct Qp {
        u32 number;
        u64 rings;
        u64 doorbell_record;
        u32 sends = 0;
        u32 receives = 0;
    };

    /// Brings up the card, which has just been reset.
    explicit Driver(Machine& machine);

    /// One on each port, ready to send to each other.
    std::array<Qp, 2> connect(prm::Service service, bool shared_receives = false);
    /// Pairs for RC, UC and UD, and one for RC with an SRQ.
    std::vector<Qp> connect_every_kind();
    /// Sets the owner bit and rings the doorbell.
    void post(Qp& qp, prm::ControlSegment control, Bytes segments);
    /// A signalled request with one data segment. An atomic operation adds one.
    void post(Qp& qp, prm::SendOpcode opcode, u64 local, u32 length, u64 remote = 0);
    void post_receive(Qp& qp, const prm::DataSegment& segment);
    void ring(const Qp& qp, u32 page = uar);
    std::optional<prm::Cqe> poll();
    /// Fails if none comes.
    prm::Cqe wait();
    std::optional<prm::Eqe> next_event();

    static prm::DataSegment segment(u64 address, u32 length);
    prm::CqContext cq_context() const;
    /// Bus addresses.
    u64 mpt_table() const;
    u64 mtt_table() const;

    Machine& machine;
    u64 region = 0;

private:
    void run(prm::Command opcode, u32 index, const auto& mailbox);
    void lend(prm::Command opcode, u64 icm_address, u64 address, u64 size);
    void start_firmware();
    void create_queues();
    void create_keys();
    Qp create_qp(prm::Service service, bool shared_receives);
    /// Writes MTTs straight into ICM.
    prm::QueuePages list_pages(u64 address, u64 size);

    u64 icm_ = 0;
    u32 next_mtt_ = 16;
    u32 next_qpn_ = first_qpn;
    u64 events_ = 0;
    u32 events_read_ = 0;
    u64 completions_ = 0;
    prm::QueuePages completion_pages_{};
    u64 cq_record_ = 0;
    u32 completions_read_ = 0;
};

} // namespace cmxx::sim::test
