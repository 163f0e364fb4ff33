// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/ring.hpp"

#include <vector>

namespace cmxx::transfer {

/// A part of the ring. A lane numbers its own slots from zero.
struct Chunk {
    unsigned slot = 0;
    std::uint32_t length = 0;
};

/// One connection's queue pair, its buffers for messages, and its slots in the ring.
class Lane {
public:
    static constexpr unsigned send_queue_size = 64;

    enum class Work : std::uint8_t { receive, read, other };

    /// What a completion's wr_id holds.
    struct Tag {
        std::uint32_t lane;
        std::uint16_t slot;
        Work work;
        std::uint8_t unused = 0;
    };

    /// Posts every receive. The queue pair stays the caller's.
    Lane(unsigned number, ibv_qp* queue_pair, const Ring& ring, std::size_t chunk_size, Role role);

    void post_receive(unsigned slot);
    [[nodiscard]] Message received(unsigned slot) const;

    /// The payload, if it has a length, lands in the slot of the receive that takes the message.
    void send(const Message& message, Chunk payload = {},
              std::optional<std::uint32_t> immediate = {});
    /// These two copy between a slot and the same slot of the peer's ring.
    void write(Chunk chunk, Window window, std::optional<std::uint32_t> immediate);
    void read(Chunk chunk, Window window);
    /// Those three only queue. This hands all to the device, with one doorbell.
    void flush();

    /// For each completion that is not a receive's.
    void count_completion() { ++completed_; }
    [[nodiscard]] bool is_idle() const { return posted_ == completed_; }
    /// The other half of the send queue is for answers, which cannot wait.
    [[nodiscard]] bool has_room() const { return posted_ - completed_ < send_queue_size / 2; }

    [[nodiscard]] std::size_t offset_of(unsigned slot) const;

private:
    struct Mailboxes {
        std::array<Message::Bytes, slots_per_connection> incoming;
        std::array<Message::Bytes, send_queue_size> outgoing;
    };

    struct Queued {
        ibv_send_wr request;
        std::array<ibv_sge, 2> parts;
    };

    void copy(ibv_wr_opcode opcode, Chunk chunk, Window window, std::uint32_t immediate);
    void queue(ibv_send_wr request, const std::array<ibv_sge, 2>& parts);
    void require_space() const;

    unsigned number_;
    ibv_qp* queue_pair_;
    const Ring& ring_;
    std::size_t chunk_size_;
    bool receives_data_;
    std::unique_ptr<Mailboxes> mailboxes_ = std::make_unique<Mailboxes>();
    Region region_;
    std::vector<Queued> queued_;
    std::uint64_t posted_ = 0; // with those that are queued
    std::uint64_t completed_ = 0;
};

} // namespace cmxx::transfer
