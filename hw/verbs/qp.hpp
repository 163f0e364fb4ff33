// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/verbs/context.hpp"
#include "hw/verbs/memory.hpp"
#include "hw/verbs/work_ring.hpp"

namespace cmxx::hermon::verbs {

class Device;
class SendWqe;

/// The card knows a QP from INIT until it is reset again.
class QueuePair final : public Extension<QueuePair, ib_qp>, public EventSink {
public:
    QueuePair();
    ~QueuePair();

    // qp.cpp
    Result<> open(ib_qp_init_attr* wanted, ib_udata* user);
    Result<> attach(ib_gid* group, u16 lid);
    Result<> detach(ib_gid* group, u16 lid);
    /// In place of a card that has failed: the QP will take no more from its SRQ.
    void report_last_receive();

    // transitions.cpp
    Result<> modify(ib_qp_attr* wanted, int mask, ib_udata*);
    Result<> query(ib_qp_attr* attributes, int mask, ib_qp_init_attr* creation);

    // post.cpp, for the kernel's
    Result<> post_sends(const ib_send_wr* request, const ib_send_wr** refused);
    Result<> post_receives(const ib_recv_wr* request, const ib_recv_wr** refused);

    WorkRing sends{core(), lock_class<"hermon.sends">};
    WorkRing receives{core(), lock_class<"hermon.receives">};

private:
    /// What a later transition, or a packet that the driver builds, still needs.
    struct Settings {
        u8 port = 0;
        u8 responder_reads = 0;
        u16 p_key_index = 0;
        u32 q_key = 0;
        int access = 0;
        u32 unsent = 0; ///< prm::optional bits of what the card has yet to be told
    };

    /// What every transition repeats of the QP's memory.
    struct Placement {
        prm::QueuePages pages;
        Be64 doorbell_record;
    };

    bool is_connected() const { return one_of(service_, prm::Service::rc, prm::Service::uc); }

    Result<> choose_service(const ib_qp_init_attr& wanted);
    Result<> open_for_kernel();
    Result<> open_for_user(ib_udata& user);
    Result<> take_number();
    void on_event(prm::EventType type) override;
    void deliver_events();

    // attributes.cpp
    Result<Settings> settings_after(const ib_qp_attr& wanted, int mask) const;
    void describe(const Settings& settings, prm::QpContext& context);
    Result<> encode(u32 port, const ib_qp_attr& wanted, int mask, prm::QpContext& context);
    static void decode(const prm::QpContext& context, bool has_paths, ib_qp_attr& attributes);

    // transitions.cpp
    Result<> advance(ib_qp_state from, ib_qp_state to, const ib_qp_attr& wanted, int mask);
    Result<> enter_error();
    void leave_card();
    void reset();
    void stop_port();

    // post.cpp
    Result<> write_send(u32 counter, const ib_send_wr& request);
    // packet.cpp
    Result<> write_packet(SendWqe wqe, const ib_ud_wr& request);

    Device& device_;
    Card& card_;
    prm::Service service_ = prm::Service::rc;
    bool is_kernels_ = false;
    bool signals_all_ = false;
    bool blocks_loopback_ = false;
    bool no_prefetch_ = false;
    u32 uar_ = 0;
    u32 number_ = 0;
    ContextNumber ordinary_number_;
    ib_qp_cap capacity_{};
    QpShape shape_;
    Placement placement_{};

    UserMemory user_rings_;
    UserRecord user_record_;
    KernelRings<prm::ReceiveDoorbellRecord> memory_;

    Mutex modifying_{lock_class<"hermon.qp">};
    ib_qp_state state_ = IB_QPS_RESET; ///< as last seen; the card enters SQE and ERR by itself
    Settings settings_;
    bool port_started_ = false;
    u32 next_psn_ = 0; ///< of the packets that the driver builds

    Atomic<u32> undelivered_; ///< a bit for each prm::EventType
    Atomic<bool> last_receive_reported_;
    Atomic<bool> ever_raised_;
    work_struct delivery_;
    Subscription subscription_;
};

} // namespace cmxx::hermon::verbs
