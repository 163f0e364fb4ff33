// SPDX-License-Identifier: GPL-2.0
/// InfiniBand: paths and multicast groups come from the subnet administrator.
#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

using Id = rdma_id_private;

Result<> store_paths(Id& id, std::span<const sa_path_rec> answers)
{
    rdma_route& route = id.id.route;
    bool has_primary = false;
    for (const sa_path_rec& answer : answers) {
        if (!answer.flags || answer.flags & IB_PATH_GMP) {
            id.path = answer;
            has_primary = true;
        } else if (answer.flags & IB_PATH_INBOUND) {
            route.path_rec_inbound = &(id.extra_paths->inbound = answer);
        } else {
            TRY(require(answer.flags & IB_PATH_OUTBOUND, EINVAL));
            route.path_rec_outbound = &(id.extra_paths->outbound = answer);
        }
    }
    TRY(require(has_primary, EINVAL));
    id.use_path();
    return {};
}

/// The query holds a reference to the id, which may have been destroyed by now.
template <class Count> void on_paths(int status, sa_path_rec* answers, Count count, void* context)
{
    const auto id = Ref<Id>::adopt(static_cast<Id*>(context));
    // ib_core will give this query's number and memory to another, which is not ours to cancel.
    __atomic_store_n(&id->extra_paths->query, nullptr, __ATOMIC_RELAXED);
    id->finish_route(status ?: store_paths(*id, {answers, static_cast<size_t>(count)}).status());
}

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
        if (!id.extra_paths)
            id.extra_paths = TRY(Box<ExtraPaths>::make(GFP_KERNEL_ACCOUNT));
        sa_path_rec wanted{};
        const bool omni_path = rdma_cap_opa_ah(id.id.device, id.id.port_num);
        wanted.rec_type = omni_path ? SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB;
        wanted.sgid = gid_of(id, true);
        wanted.dgid = gid_of(id, false);
        wanted.service_id = network_order(id.service_id(id.destination()));
        wanted.pkey = network_order(ib_addr_get_pkey(&id.link()));
        wanted.reversible = wanted.numb_path = 1;
        u64 fields = PATH_QUERY_ENDS | PATH_QUERY_KIND;
        if (id.source().family == AF_INET) {
            wanted.qos_class = network_order<u16>(id.options.service_type.value_or(0));
            fields |= IB_SA_PATH_REC_QOS_CLASS;
        } else {
            wanted.traffic_class = static_cast<u8>(id.source().flow_info >> 20);
            fields |= IB_SA_PATH_REC_TRAFFIC_CLASS;
        }

        // The answer can come, and the consumer destroy the id, before the call returns.
        const Ref<Id> self = share(id);
        Ref<Id> for_query = self;
        ExtraPaths& extra = *id.extra_paths;
        const int query_id =
            ib_sa_path_rec_get(&manager->subnet_client.entry, id.id.device, id.id.port_num, &wanted,
                               fields, timeout_ms, GFP_KERNEL, on_paths, &id, &extra.query);
        if (query_id < 0) {
            extra.query = nullptr;
            return check(query_id);
        }
        extra.query_id = query_id;
        for_query.leak();
        return {};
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
