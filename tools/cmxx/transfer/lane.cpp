// SPDX-License-Identifier: GPL-2.0
#include "transfer/lane.hpp"

#include <utility>

namespace cmxx::transfer {

Lane::Lane(unsigned number, ibv_qp* queue_pair, const Ring& ring, std::size_t chunk_size, Role role)
    : number_(number), queue_pair_(queue_pair), ring_(ring), chunk_size_(chunk_size),
      receives_data_(role == Role::receive),
      region_(register_memory(queue_pair->pd, mailboxes_.get(), sizeof(Mailboxes),
                              IBV_ACCESS_LOCAL_WRITE))
{
    for (unsigned slot = 0; slot < slots_per_connection; ++slot)
        post_receive(slot);
}

void Lane::post_receive(unsigned slot)
{
    std::array parts = {part_of(region_, mailboxes_->incoming.at(slot)),
                        ring_.part(offset_of(slot), chunk_size_)};
    const Tag tag = {number_, static_cast<std::uint16_t>(slot), Work::receive};
    transfer::post_receive(queue_pair_, std::bit_cast<std::uint64_t>(tag), parts.data(),
                           receives_data_ ? 2 : 1);
}

Message Lane::received(unsigned slot) const
{
    return Message::decode(mailboxes_->incoming.at(slot));
}

void Lane::send(const Message& message, Chunk payload, std::optional<std::uint32_t> immediate)
{
    require_space();
    Message::Bytes& mailbox = mailboxes_->outgoing.at(posted_ % send_queue_size);
    mailbox = message.encode();
    ibv_send_wr request = {};
    request.opcode = immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    request.imm_data = htobe32(immediate.value_or(0));
    request.num_sge = payload.length > 0 ? 2 : 1; // Some cards read a length of zero as 2 GiB.
    queue(request,
          {part_of(region_, mailbox), ring_.part(offset_of(payload.slot), payload.length)});
}

void Lane::write(Chunk chunk, Window window, std::optional<std::uint32_t> immediate)
{
    copy(immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE, chunk, window,
         immediate.value_or(0));
}

void Lane::read(Chunk chunk, Window window)
{
    copy(IBV_WR_RDMA_READ, chunk, window, 0);
}

std::size_t Lane::offset_of(unsigned slot) const
{
    return (number_ * slots_per_connection + slot) * chunk_size_;
}

void Lane::copy(ibv_wr_opcode opcode, Chunk chunk, Window window, std::uint32_t immediate)
{
    require_space();
    ibv_send_wr request = {};
    request.opcode = opcode;
    request.imm_data = htobe32(immediate);
    request.num_sge = chunk.length > 0 ? 1 : 0;
    request.wr.rdma = {window.address + offset_of(chunk.slot), window.key};
    queue(request, {ring_.part(offset_of(chunk.slot), chunk.length)});
}

void Lane::queue(ibv_send_wr request, const std::array<ibv_sge, 2>& parts)
{
    const Tag tag = {number_, 0, request.opcode == IBV_WR_RDMA_READ ? Work::read : Work::other};
    request.wr_id = std::bit_cast<std::uint64_t>(tag);
    queued_.push_back({request, parts});
    ++posted_;
}

void Lane::flush()
{
    std::vector<Queued> batch = std::exchange(queued_, {});
    ibv_send_wr* first = nullptr;
    for (auto queued = batch.rbegin(); queued != batch.rend(); ++queued) {
        queued->request.sg_list = queued->parts.data();
        queued->request.next = std::exchange(first, &queued->request);
    }
    if (first)
        post_send(queue_pair_, *first);
}

void Lane::require_space() const
{
    require_of_peer(posted_ - completed_ < send_queue_size, "more requests than it takes answers");
}

} // namespace cmxx::transfer
