// SPDX-License-Identifier: GPL-2.0
/// InfiniBand: paths and multicast groups come from the subnet administrator.
#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

/// Maps an IP group the way that IPoIB does (RFC 4391), unless the address is an MGID already.
ib_gid group_gid(Id& id, const Address& group)
{
    if (group.is_wildcard())
        return {};
    const bool assigned =
        group.family == AF_INET6 && (group.host().high >> 32 & 0xfff0ffff) == 0xff10a01b;
    if (assigned || group.family == AF_IB)
        return group.host().as<ib_gid>();

    // A link address is a QP number and then the GID.
    struct {
        Be32 qpn;
        std::array<u8, sizeof(Gid)> gid;
    } mapped{};
    auto* bytes = reinterpret_cast<char*>(&mapped);
    if (group.family == AF_INET)
        ip_ib_mc_map(group.ipv4.raw(), id.link().broadcast, bytes);
    else
        ipv6_ib_mc_map(static_cast<const in6_addr*>(group.ip()), id.link().broadcast, bytes);
    // The signature's last byte keeps the UDP port space's groups apart from IPoIB's own.
    if (id.id.ps == RDMA_PS_UDP)
        mapped.gid[3] = 0x01;
    return std::bit_cast<ib_gid>(mapped.gid);
}

int on_joined(int status, ib_sa_multicast* subscription)
{
    auto& membership = *static_cast<Membership*>(subscription->context);
    membership.record_outcome(status, subscription->rec);
    // Leaving waits for this callback, so it must not wait for a handler.
    membership.id.raise_later(Notice::membership);
    return 0;
}

class Infiniband final : public IbBackend {
public:
    Result<GidEntry> find_source(const DevicePort& port, Id& id) const override
    {
        TRY(require(id.link().dev_type == ARPHRD_INFINIBAND, ENODEV));
        const ib_gid gid = gid_of(id, true);
        return cmxx::adopt(
            rdma_find_gid_by_port(&port.device->raw(), &gid, IB_GID_TYPE_IB, port.number, nullptr));
    }

    Result<Ref<net_device>> arrival_interface(const Arrival& arrival, const Address& local,
                                              bool may_block) const override
    {
        // IPoIB takes locks for this that it also holds while it waits for the subnet.
        TRY(require(may_block, EAGAIN));
        auto interface = Ref<net_device>::adopt(
            ib_get_net_dev_by_params(&arrival.port.device->raw(), arrival.port.number, arrival.pkey,
                                     arrival.path ? &arrival.path->sgid : nullptr, local.raw()));
        TRY(require(bool{interface}, ENODEV));
        return interface;
    }

    Result<> resolve_route(Id& id, unsigned long timeout_ms) const override
    {
        const bool is_ipv4 = id.source().family == AF_INET;
        const PathKey key{.device = id.id.device,
                          .source = Gid::of(gid_of(id, true)),
                          .destination = Gid::of(gid_of(id, false)),
                          .service_id = id.service_id(id.destination()),
                          .port = id.id.port_num,
                          .pkey = ib_addr_get_pkey(&id.link()),
                          .service_class = is_ipv4 ? id.options.service_type.value_or(0)
                                                   : static_cast<u8>(id.source().flow_info >> 20),
                          .is_ipv4 = is_ipv4};
        const Result<> asked = PathClaim::resolve(id, key, timeout_ms);
        return asked ? asked : id.history.blame(asked, cause_of_no_path(id, asked.status()));
    }

    Result<> join(Id& id, Membership& membership) const override
    {
        // The broadcast group's rate, MTU and class are the partition's.
        ib_sa_mcmember_rec record{};
        TRY(read_broadcast_group(id, record));
        TRY(ensure_qkey(id));
        record.mgid = group_gid(id, membership.group);
        record.port_gid = gid_of(id, true);
        record.qkey = network_order(id.options.qkey);
        record.pkey = network_order(ib_addr_get_pkey(&id.link()));
        record.join_state = membership.join_state;
        const u64 fields =
            JOIN_MEMBERSHIP | JOIN_KEYS | JOIN_CLASS | (id.id.ps == RDMA_PS_IPOIB ? JOIN_LINK : 0);

        // Holding off the outcome keeps a handler from leaving before there is something to free.
        const auto guard = id.qp_mutex.lock();
        membership.subscription = TRY(
            check(ib_sa_join_multicast(&manager->subnet_client.entry, id.id.device, id.id.port_num,
                                       &record, fields, GFP_KERNEL, on_joined, &membership)));
        return {};
    }

    void leave(Id&, Membership& membership) const override
    {
        if (membership.subscription)
            ib_sa_free_multicast(membership.subscription);
    }
};

constinit const Infiniband infiniband;

} // namespace

constinit const Backend& infiniband_backend = infiniband;

} // namespace cmxx::cma
