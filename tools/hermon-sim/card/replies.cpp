// SPDX-License-Identifier: GPL-2.0
#include "card/replies.hpp"

#include "card/hca.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

/// Every read that a peer may have outstanding, a repeat of each, and NAKs in between.
constexpr size_t max_waiting = 4 << limits::log_reads;

bool has_data(const Replies::Reply& reply)
{
    return reply.read || reply.original_value;
}

Operation read_operation(bool first, bool last)
{
    if (first)
        return last ? Operation::read_response_only : Operation::read_response_first;
    return last ? Operation::read_response_last : Operation::read_response_middle;
}

} // namespace

Replies::Replies(QueuePair& qp) : qp_(qp), work_(qp.scheduler(), [this] { work(); }) {}

size_t Replies::resources_in_use() const
{
    return std::ranges::count_if(
        waiting_, [](const Reply& reply) { return has_data(reply) && !reply.is_repeat; });
}

void Replies::add(const Reply& reply)
{
    if (has_data(reply)) {
        std::erase_if(waiting_, [&](const Reply& old) {
            const u32 packets = old.read ? packets_for(old.read->length, qp_.mtu()) : 1;
            return !precedes(old.psn + packets - 1, reply.psn);
        });
    }
    // Any later reply implies a plain acknowledgement.
    if (!waiting_.empty() && !has_data(waiting_.back()) &&
        waiting_.back().aeth.kind == Aeth::Kind::ack)
        waiting_.pop_back();
    if (waiting_.size() < max_waiting)
        waiting_.push_back(reply);
    work();
}

void Replies::end_with(u32 psn, const Aeth& nak)
{
    std::erase_if(waiting_, [&](const Reply& owed) { return !precedes(owed.psn, psn); });
    waiting_.push_back({psn, nak});
    is_ending_ = true;
    work();
}

void Replies::abandon()
{
    if (!is_ending_)
        waiting_.clear();
}

void Replies::resume()
{
    if (!waiting_.empty() && !work_.pending())
        work_.start();
}

void Replies::work()
{
    for (unsigned turn = 0; turn < QueuePair::burst && !waiting_.empty(); ++turn) {
        Reply& reply = waiting_.front();
        if (reply.read && !qp_.link_has_room())
            return;
        try {
            if (send_part(reply))
                waiting_.erase(waiting_.begin());
        } catch (const Refusal& refusal) {
            if (is_ending_) {
                qp_.report(refusal);
                waiting_.clear();
            } else {
                qp_.responder.reject(reply.psn, refusal, Aeth::remote_access_error);
            }
            return;
        }
    }
    resume();
}

bool Replies::send_part(Reply& reply)
{
    Packet packet = packet_to_peer(
        qp_, reply.original_value ? Operation::atomic_acknowledge : Operation::acknowledge,
        reply.psn);
    packet.original_value = reply.original_value.value_or(0);

    bool last = true;
    if (reply.read) {
        KeyedRange& left = *reply.read;
        packet.payload.resize(min(left.length, qp_.mtu()));
        if (left.length)
            qp_.hca.protection.open(qp_.accessor(), left, prm::right::remote_read)
                .read(0, packet.payload);
        left.address += packet.payload.size();
        left.length -= packet.payload.size();
        last = !left.length;
        packet.bth.operation = read_operation(!std::exchange(reply.begun, true), last);
        ++reply.psn;
    }
    if (packet.has_aeth())
        packet.aeth = reply.aeth;
    qp_.port().send(std::move(packet));
    return last;
}

} // namespace cmxx::sim
