// SPDX-License-Identifier: GPL-2.0
/// An id that is used in the ordinary way.
#pragma once

#include "channel.hpp"

namespace cmxx::ucm {

/// Only a handle: its id lasts until it is destroyed or its channel closes. Each command returns
/// zero or an errno.
struct Endpoint {
    static constexpr uint64_t uid = 1;

    int create(uint16_t port_space = RDMA_PS_TCP)
    {
        return channel->ask(Command::create_id, rdma_ucm_create_id{.uid = uid, .ps = port_space},
                            handle);
    }

    int destroy() const
    {
        uint32_t read = 0;
        return channel->ask(Command::destroy_id, rdma_ucm_destroy_id{.id = handle}, read);
    }

    int bind(const Address& local) const
    {
        return channel->send(Command::bind, bind_command(handle, local));
    }

    int listen(uint32_t backlog = 0) const
    {
        return channel->send(Command::listen, rdma_ucm_listen{handle, backlog});
    }

    int resolve(const Address& remote) const
    {
        return channel->send(Command::resolve_addr, resolve_command(handle, remote));
    }

    int resolve_route() const
    {
        return channel->send(Command::resolve_route,
                             rdma_ucm_resolve_route{handle, resolve_timeout_ms});
    }

    int connect(uint32_t qp_number) const
    {
        return channel->send(Command::connect,
                             rdma_ucm_connect{{.qp_num = qp_number, .valid = 1}, handle});
    }

    /// Without a QP number, it confirms a connection that it asked for.
    int accept(uint32_t qp_number = 0) const
    {
        return channel->send(
            Command::accept,
            rdma_ucm_accept{uid, {.qp_num = qp_number, .valid = qp_number != 0}, handle});
    }

    int reject() const { return channel->send(Command::reject, rdma_ucm_reject{handle}); }

    int disconnect() const
    {
        return channel->send(Command::disconnect, rdma_ucm_disconnect{handle});
    }

    int query(rdma_ucm_query_addr_resp& response) const
    {
        return channel->ask(Command::query, rdma_ucm_query{.id = handle}, response);
    }

    int query() const
    {
        rdma_ucm_query_addr_resp response;
        return query(response);
    }

    int migrate(const Channel& to)
    {
        uint32_t read = 0;
        const auto from = static_cast<uint32_t>(channel->descriptor());
        const int error = to.ask(Command::migrate_id, rdma_ucm_migrate_id{0, handle, from}, read);
        if (!error)
            channel = &to;
        return error;
    }

    int join(const Address& address, uint64_t group_uid, uint32_t& group) const
    {
        return channel->ask(Command::join_mcast, join_command(handle, group_uid, address), group);
    }

    int leave(uint32_t group) const
    {
        uint32_t read = 0;
        return channel->ask(Command::leave_mcast, rdma_ucm_destroy_id{.id = group}, read);
    }

    const Channel* channel;
    uint32_t handle = 0;
};

} // namespace cmxx::ucm
