// SPDX-License-Identifier: GPL-2.0
#include "rdma/id.hpp"

#include "error.hpp"

namespace cmxx::rdma {
namespace {

constexpr int resolve_timeout_ms = 30'000;

} // namespace

void destroy_with_qp(rdma_cm_id* id)
{
    if (id->qp)
        rdma_destroy_qp(id);
    rdma_destroy_id(id);
}

Id::Id(Channel& channel, rdma_port_space space, void* context)
{
    rdma_cm_id* id = nullptr;
    check(rdma_create_id(channel.raw(), &id, context, space), "cannot create an id");
    id_.reset(id);
}

void Id::bind(const Address& local)
{
    if (rdma_bind_addr(raw(), local.raw()) == 0)
        return;
    int error = errno;
    // That is how the kernel says that a wildcard's port is taken.
    if (error == EADDRNOTAVAIL && local.is_wildcard())
        error = EADDRINUSE;
    fail("cannot bind to {}: {}", local.text(),
         error == ENODEV ? "no RDMA device has that address"
                         : std::generic_category().message(error));
}

void Id::listen(int backlog)
{
    check(rdma_listen(raw(), backlog), "cannot listen");
}

void Id::resolve_address(const Address& peer, const Address* source)
{
    check(
        rdma_resolve_addr(raw(), source ? source->raw() : nullptr, peer.raw(), resolve_timeout_ms),
        "cannot resolve the address");
}

void Id::resolve_route()
{
    check(rdma_resolve_route(raw(), resolve_timeout_ms), "cannot resolve a route");
}

void Id::connect(rdma_conn_param parameters)
{
    check(rdma_connect(raw(), &parameters), "cannot connect");
}

void Id::accept(rdma_conn_param parameters)
{
    check(rdma_accept(raw(), &parameters), "cannot accept");
}

void Id::establish()
{
    check(rdma_establish(raw()), "cannot establish the connection");
}

void Id::disconnect()
{
    check(rdma_disconnect(raw()), "cannot disconnect");
}

void Id::join(const Address& group)
{
    check(rdma_join_multicast(raw(), group.raw(), nullptr), "cannot join the multicast group");
}

void Id::leave(const Address& group)
{
    check(rdma_leave_multicast(raw(), group.raw()), "cannot leave the multicast group");
}

void Id::migrate(Channel& channel)
{
    check(rdma_migrate_id(raw(), channel.raw()), "cannot migrate an id");
}

bool Id::is_iwarp() const
{
    return id_->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
}

} // namespace cmxx::rdma
