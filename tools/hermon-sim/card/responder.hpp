// SPDX-License-Identifier: GPL-2.0
/// The receiving half of a QP: carries out requests, and answers them in order. IBA 9.7 and 9.8.
#pragma once

#include "card/replies.hpp"
#include "hw/prm/completion.hpp"

namespace cmxx::sim {

class Responder : Pinned {
public:
    /// A QP has a ring of its own, a shared queue, or neither.
    Responder(QueuePair& qp, std::optional<ReceiveQueue> own,
              std::shared_ptr<SharedReceiveQueue> shared);

    void start_at(u32 psn) { expected_ = psn; }
    void receive(const Packet& request, const Position& position);
    void receive_datagram(const Packet& packet, u8 p_key_index);
    /// Completes every receive in error, now and when more are posted.
    void flush();
    void describe(prm::QpContext& context) const;

    /// Refuses a request. A reliable connection ends with the NAK; otherwise the message is lost,
    /// unless `syndrome` blames the receive WQE.
    void reject(u32 psn, const Refusal& refusal, Aeth::Nak nak,
                prm::Syndrome syndrome = prm::Syndrome::none);

    Replies replies;

private:
    /// The answer to a refusal in each step of a request.
    enum class Step : u8 { validate, reach_target, fetch_wqe, scatter, invalidate };

    struct Message {
        Action action;
        /// Where a write goes.
        KeyedRange target;
        u64 received = 0;
    };

    struct AtomicResult {
        u32 psn;
        u64 original_value;
    };

    bool is_in_sequence(const Packet& request, const Position& position);
    void repeat(const Packet& request, const Position& position);
    void validate(const Packet& request, const Position& position) const;
    void execute(const Packet& request, const Position& position);
    void take_payload(const Packet& request, const Position& position, Message& message);
    void start_read(const Packet& request);
    void run_atomic(const Packet& request);
    void reject_step(u32 psn, const Refusal& refusal);

    bool claim_wqe();
    void complete(const Packet& last, prm::Cqe completion, u64 length);
    void complete_in_error(prm::Syndrome syndrome);
    void flush_posted();
    Aeth acknowledgement() const { return {.msn = messages_done_ & prm::mask24}; }

    QueuePair& qp_;
    std::optional<ReceiveQueue> own_;
    std::shared_ptr<SharedReceiveQueue> shared_;
    /// Taken from its queue, and not yet completed.
    std::optional<ReceiveRequest> claimed_;
    std::optional<Message> message_;
    Step step_ = Step::validate;

    u32 expected_ = 0;
    u32 messages_done_ = 0;
    /// One NAK stands for everything until the expected packet comes.
    bool nak_sent_ = false;
    /// Kept to answer duplicates, which must not run twice.
    std::vector<AtomicResult> atomics_;

    Duration flush_interval_{};
    Timer flush_;
};

} // namespace cmxx::sim
