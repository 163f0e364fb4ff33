// SPDX-License-Identifier: GPL-2.0
/// From addresses to a device, a next hop and a path.
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;

/// Attaches the id to the first port that `choose` gives a GID table entry for, even an empty one.
Result<> attach_to_first(Id& id, const auto& choose)
{
    const RcuSection rcu;
    for (Device& device : manager->devices) {
        if (!rdma_dev_access_netns(&device.raw(), &id.network()) ||
            !id.options.allows(device.raw()))
            continue;
        for (DevicePort& port : device.ports())
            if (Result<GidEntry> chosen = choose(port); chosen && id.attach(port, chosen.take()))
                return {};
    }
    return Error{ENODEV};
}

/// For a connection to this host by no address in particular: an active port, or else any.
Result<> attach_for_loopback(Id& id)
{
    ib_gid gid{};
    u16 pkey = 0;
    const auto attach = [&](bool must_be_active) {
        return attach_to_first(id, [&](DevicePort& port) -> Result<GidEntry> {
            ib_device* device = &port.device->raw();
            TRY(require(id.source().family != AF_IB || rdma_cap_ib_cm(device, port.number),
                        ENODEV));
            TRY(require(!must_be_active || port.is_active(), ENODEV));
            TRY(check(rdma_query_gid(device, port.number, 0, &gid)));
            // iWARP has no P_Keys.
            if (rdma_cap_ib_cm(device, port.number))
                TRY(check(ib_get_cached_pkey(device, port.number, 0, &pkey)));
            return GidEntry();
        });
    };
    if (!attach(true))
        TRY(id.history.blame(attach(false), Cause::no_device_at_all));

    const bool infiniband = rdma_protocol_ib(id.id.device, id.id.port_num);
    id.link().dev_type = infiniband ? ARPHRD_INFINIBAND : ARPHRD_ETHER;
    rdma_addr_set_sgid(&id.link(), &gid);
    ib_addr_set_pkey(&id.link(), pkey);
    id.source().set_loopback();
    id.publish();
    return {};
}

/// For an AF_IB destination: a port in its partition that has its GID, or is active on its subnet.
Result<> attach_towards_gid(Id& id)
{
    const Address& destination = id.destination();
    ib_gid gid{};
    TRY(attach_to_first(id, [&](DevicePort& port) -> Result<GidEntry> {
        ib_device* device = &port.device->raw();
        u16 pkey_index = 0;
        TRY(require(rdma_cap_af_ib(device, port.number), ENODEV));
        TRY(check(ib_find_cached_pkey(device, port.number, destination.pkey, &pkey_index)));
        const bool active = port.is_active();
        for (int index = 0, count = gid_table_length(device, port.number); index < count; ++index) {
            if (rdma_query_gid(device, port.number, index, &gid))
                continue;
            const Gid ours = Gid::of(gid);
            if (ours == destination.host() || (active && ours.high == destination.host().high))
                return GidEntry();
        }
        return Error{ENODEV};
    }));
    id.source().set_host(Gid::of(gid));
    describe_infiniband_link(id.source(), id.link());
    id.publish();
    return {};
}

/// The source for a consumer that named none.
Address implied_source(const Address& remote)
{
    Address local = Address::any(remote.family);
    if (remote.family == AF_INET6)
        local.scope = remote.scope;
    else if (remote.family == AF_IB)
        local.pkey = remote.pkey;
    return local;
}

[[gnu::cold]] void explain_missing_port(Id& id, int status, const Address* remote)
{
    if (id.source().family == AF_IB)
        return id.history.blame(status, Cause::no_port_for_gid, {.remote = remote});
    const auto interface = interface_of(id.link()).take();
    ib_device* device = interface ? device_attached_to(interface.get()) : nullptr;
    if (device && rdma_dev_access_netns(device, &id.network()))
        id.history.blame(status, Cause::address_not_on_device,
                         {.remote = remote, .device = device});
    else
        id.history.blame(status, Cause::no_device_on_interface, {.remote = remote});
    if (device)
        ib_device_put(device);
}

/// Attaches the id to the port that has its source address, which its link describes.
Result<> attach_by_source(Id& id, const Address* remote)
{
    TRY(id.history.blame(
        require(id.id.ps != RDMA_PS_IPOIB || id.link().dev_type == ARPHRD_INFINIBAND, EINVAL),
        Cause::call_failed, {.remote = remote}));
    const Result<> attached =
        attach_to_first(id, [&](DevicePort& port) { return port.backend->find_source(port, id); });
    if (!attached)
        explain_missing_port(id, attached.status(), remote);
    return attached;
}

} // namespace

void describe_infiniband_link(const Address& local, rdma_dev_addr& link)
{
    auto gid = local.host().as<ib_gid>();
    link.dev_type = ARPHRD_INFINIBAND;
    rdma_addr_set_sgid(&link, &gid);
    ib_addr_set_pkey(&link, local.pkey);
}

Result<> Id::bind(const Address& local, const Address* remote)
{
    TRY(require(local.size(), EAFNOSUPPORT));
    auto step = TRY(advance(State::idle, State::address_bound));
    // An address that fails must not tie the next attempt to its interface.
    const int interface_before = link().bound_dev_if;
    Undo unbind([&] {
        detach();
        link().bound_dev_if = interface_before;
    });

    if (local.is_link_local()) {
        TRY(history.blame(require(local.scope, EINVAL), Cause::link_local_without_scope,
                          {.local = &local, .remote = remote}));
        link().bound_dev_if = static_cast<int>(local.scope);
    }
    source().assign(local);
    if (!local.is_wildcard()) {
        if (local.family == AF_IB)
            describe_infiniband_link(local, link());
        else
            TRY(history.blame(check(rdma_translate_ip(local.raw(), &link())),
                              Cause::address_not_local, {.remote = remote}));
        TRY(attach_by_source(*this, remote));
    }
    if (remote && remote->family == local.family)
        destination().assign(*remote);
    destination().family = local.family;
    TRY(binding.claim());

    if (id.device)
        publish();
    unbind.dismiss();
    step.commit();
    return {};
}

Result<> Id::resolve_address(const Address* local, const Address& remote, unsigned long timeout_ms)
{
    if (!state.is(State::address_bound))
        TRY(local && local->family ? bind(*local, &remote) : bind(implied_source(remote), &remote));
    auto step = TRY(advance(State::address_bound, State::address_query));
    TRY(history.blame(require(source().family == remote.family, EINVAL), Cause::family_mismatch,
                      {.remote = &remote}));
    destination().assign(remote);
    // An earlier attempt that failed may have left its interface here.
    if (!id.device)
        link().bound_dev_if = remote.is_link_local() ? static_cast<int>(remote.scope) : 0;

    if (remote.is_ip() && !remote.is_wildcard()) {
        TRY(history.blame(resolve_ip(timeout_ms), Cause::no_route));
        step.commit();
        return {};
    }

    if (!id.device)
        TRY(remote.is_wildcard()
                ? attach_for_loopback(*this)
                : history.blame(attach_towards_gid(*this), Cause::no_port_for_gid));
    auto gid = remote.host().as<ib_gid>();
    if (remote.is_wildcard())
        rdma_addr_get_sgid(&link(), &gid);
    rdma_addr_set_dgid(&link(), &gid);
    step.commit();
    finish_address(0, source());
    return {};
}

Result<> Id::resolve_ip(unsigned long timeout_ms)
{
    // ib_core knows its requests by the address that they fill in, so only one may exist.
    if (std::exchange(has_address_query, false))
        rdma_addr_cancel(&link());

    Address resolved = source();
    const int interface = link().bound_dev_if;
    if (resolve_at_once(resolved, destination(), link())) {
        finish_address(0, resolved);
        return {};
    }
    link().bound_dev_if = interface;
    has_address_query = true;
    const auto done = [](int outcome, sockaddr* local, rdma_dev_addr*, void* context) {
        static_cast<Id*>(context)->finish_address(outcome, Address::of(*local));
    };
    return check(rdma_resolve_ip(source().raw(), destination().raw(), &link(), timeout_ms, done,
                                 false, this));
}

void Id::finish_address(int outcome, const Address& resolved_source)
{
    const Gid before = source().host();
    if (outcome == 0 && !id.device) {
        source().set_host(resolved_source.host());
        outcome = attach_by_source(*this, nullptr).status();
        if (outcome == 0)
            publish();
        else
            source().set_host(before);
    }
    query_status = static_cast<short>(outcome);
    raise(Notice::address_done);
}

Result<> Id::resolve_route(unsigned long timeout_ms)
{
    TRY(require(timeout_ms, EINVAL));
    const bool by_service = state.is(State::service_resolved);
    auto step = TRY(advance(by_service ? State::service_resolved : State::address_resolved,
                            State::route_query));
    TRY(backend().resolve_route(*this, timeout_ms));
    step.commit();
    return {};
}

Result<RouteExtras*> Id::ensure_route_extras()
{
    if (!route_extras)
        route_extras = TRY(Box<RouteExtras>::make(GFP_KERNEL_ACCOUNT));
    return route_extras.get();
}

void Id::use_path()
{
    id.route.path_rec = &path;
    __atomic_store_n(&id.route.num_pri_alt_paths, 1, __ATOMIC_RELEASE);
}

void Id::finish_route(int outcome, bool may_call_handler)
{
    query_status = static_cast<short>(outcome);
    may_call_handler ? raise(Notice::route_done) : raise_later(Notice::route_done);
}

Result<> Id::set_path(const sa_path_rec& given)
{
    auto step = TRY(advance(State::address_resolved, State::route_resolved));
    path = given;
    TRY(backend().complete_path(*this));
    use_path();
    step.commit();
    return {};
}

} // namespace cmxx::cma
