// SPDX-License-Identifier: GPL-2.0
/// The sending half of a QP: turns WQEs into packets, and responses into completions. IBA 9.7.
#pragma once

#include "card/packets.hpp"
#include "hw/prm/completion.hpp"

namespace cmxx::sim {

class Requester : Pinned {
public:
    Requester(QueuePair& qp, const WqeRing& ring);

    /// Takes note of the WQEs that have been handed over since the last time.
    void ring_doorbell();
    void start_at(u32 psn);
    /// Has `work` run soon.
    void resume();
    void receive(const Packet& response);
    /// Completes everything that is posted, in error.
    void flush();

    bool is_idle() const { return messages_.empty(); }
    void describe(prm::QpContext& context) const;

private:
    /// Unlike those in packets, these sequence numbers never wrap.
    using Psn = u64;

    /// A WQE that has begun. Like the hardware, the model reads it again to repeat a packet.
    struct Message {
        bool expects_data() const { return one_of(action, Action::read, Action::atomic); }

        u32 counter;
        prm::SendOpcode opcode;
        Action action;
        bool signalled;
        u32 length;
        Psn first;
        Psn end;
    };

    bool find_posted();
    void work();
    bool begin_next();
    bool may_begin(const SendRequest& request) const;
    void check(const SendRequest& request) const;
    void run_local(const SendRequest& request);
    void transmit();
    const SendRequest& fetch(u32 counter);
    const SendRequest& request_of(const Message& message);

    void acknowledge_before(Psn psn);
    void advance_to(Psn psn);
    void take_data(const Packet& response);
    void take_nak(const Aeth& nak);
    void retry();
    void wait_for_receiver(u8 timer_code);
    void on_timeout();
    void restart_timeout();

    void complete(const Message& message);
    /// Completes WQE `counter` with the syndrome, flushes the others, and stops the QP.
    void fail(u32 counter, prm::Syndrome syndrome);
    void complete_in_error(prm::Syndrome syndrome);

    QueuePair& qp_;
    WqeRing ring_;
    // Counters of WQEs: completed_ <= begun_ <= posted_.
    u32 completed_ = 0;
    u32 begun_ = 0;
    u32 posted_ = 0;
    std::vector<Message> messages_;
    std::optional<SendRequest> fetched_;

    // unacknowledged_ <= to_send_ <= assigned_, and to_send_ <= sent_ except for what is new.
    Psn unacknowledged_ = 0;
    Psn to_send_ = 0;
    Psn sent_ = 0;
    Psn assigned_ = 0;

    // Since the last progress.
    u8 retries_ = 0;
    u8 rnr_retries_ = 0;

    Timer work_;
    Timer timeout_;
    Timer rnr_wait_;
};

} // namespace cmxx::sim
