// SPDX-License-Identifier: GPL-2.0
/// A received MAD, and the way back to its sender.
#pragma once

#include "mad/port.hpp"

namespace cmxx::mad {

/// Owns ib_core's receive buffer, or is empty.
class Packet {
public:
    Packet() = default;
    explicit Packet(ib_mad_recv_wc* received) : received_(received) {}
    Packet(Packet&& other) noexcept : received_(std::exchange(other.received_, nullptr)) {}

    Packet& operator=(Packet other) noexcept
    {
        std::swap(received_, other.received_);
        return *this;
    }

    ~Packet()
    {
        if (received_)
            ib_free_recv_mad(received_);
    }

    explicit operator bool() const { return received_ != nullptr; }
    wire::Mad& mad() const { return *reinterpret_cast<wire::Mad*>(received_->recv_buf.mad); }
    const ib_wc& completion() const { return *received_->wc; }

    /// ib_core passes on a short packet, with older bytes in place of its end.
    bool is_whole() const { return completion().byte_len >= sizeof(ib_grh) + wire::mad_size; }

    /// An IPv4 header takes the last 20 bytes of the room for a GRH.
    u8 ipv4_service_type() const
    {
        return reinterpret_cast<const u8*>(received_->recv_buf.grh)[sizeof(ib_grh) - 20 + 1];
    }

    /// Fills in `sender`, and on RoCE checks that there is a route back. Fails with EAGAIN where it
    /// would have to wait for a neighbour and may not.
    Result<> find_sender(Port& port, bool may_wait, AddressVector& sender) const;

private:
    rdma_network_type network_type() const;
    Result<> find_roce_sender_at_once(Port& port, AddressVector& sender) const;

    ib_mad_recv_wc* received_ = nullptr;
};

} // namespace cmxx::mad
