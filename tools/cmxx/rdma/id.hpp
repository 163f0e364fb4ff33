// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "rdma/address.hpp"
#include "rdma/channel.hpp"

namespace cmxx::rdma {

void destroy_with_qp(rdma_cm_id* id);

/// One end of a connection, or a listener, with its queue pair if it has one.
/// Every call throws if librdmacm refuses it.
class Id {
public:
    Id() = default;
    Id(Channel& channel, rdma_port_space space, void* context = nullptr);
    /// Takes over the id that came with a connection request.
    explicit Id(rdma_cm_id* requested) : id_(requested) {}

    void bind(const Address& local);
    void listen(int backlog);
    /// The kernel picks the source address if there is none.
    void resolve_address(const Address& peer, const Address* source = nullptr);
    void resolve_route();
    void connect(rdma_conn_param parameters);
    void accept(rdma_conn_param parameters);
    /// Confirms the peer's reply. librdmacm does it itself for an id that has a queue pair.
    void establish();
    void disconnect();
    void join(const Address& group);
    void leave(const Address& group);
    void migrate(Channel& channel);

    void destroy() { id_.reset(); }
    /// Leaves the kernel's id to be destroyed with its channel. librdmacm's part of it leaks.
    void abandon() { [[maybe_unused]] const auto* leaked = id_.release(); }

    explicit operator bool() const { return id_ != nullptr; }
    [[nodiscard]] rdma_cm_id* raw() const { return id_.get(); }
    [[nodiscard]] Address local_address() const { return Address(*rdma_get_local_addr(raw())); }
    /// Only for an id that has its device.
    [[nodiscard]] bool is_iwarp() const;

private:
    Owned<rdma_cm_id, destroy_with_qp> id_;
};

} // namespace cmxx::rdma
