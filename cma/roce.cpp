// SPDX-License-Identifier: GPL-2.0
/// RoCE: a path is worked out from the IP route, and groups are joined with IGMP.
#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

constexpr u32 flow_label_mask = 0xfffff;

u8 traffic_class_on(net_device& interface, u32 priority)
{
    const bool vlan = is_vlan_dev(&interface);
    net_device* carrier = vlan ? vlan_dev_real_dev(&interface) : &interface;
    if (carrier->num_tc)
        return netdev_get_prio_tc_map(carrier, priority);
    if (!vlan)
        return 0;
    return (vlan_dev_get_egress_qos_mask(&interface, priority) & VLAN_PRIO_MASK) >> VLAN_PRIO_SHIFT;
}

/// The priority that the interface would give an IP packet with this type of service.
u8 service_level(net_device& interface, u8 service_type)
{
    const RcuSection rcu;
    // A bond or a macvlan leaves that to the device below it.
    netdev_nested_priv below{};
    below.data = &interface;
    if (!is_vlan_dev(&interface))
        netdev_walk_all_lower_dev_rcu(
            &interface,
            [](net_device* lower, netdev_nested_priv* found) { return found->data = lower, 1; },
            &below);
    return traffic_class_on(*static_cast<net_device*>(below.data), rt_tos2priority(service_type));
}

/// The UDP source port comes from this, and spreads connections over a fabric's links.
u32 flow_label(Id& id)
{
    const Address& source = id.source();
    if (source.family == AF_INET6 && (source.flow_info & flow_label_mask))
        return source.flow_info & flow_label_mask;
    return (source.port() * 31 + id.destination().port()) & flow_label_mask;
}

bool runs_on(const ib_device& device, unsigned interface_type)
{
    // rxe sends through the IP stack, and needs no MAC.
    if (KERNEL_HAS_RXE_ON_TUNNELS && device.ops.driver_id == RDMA_DRIVER_RXE)
        return interface_type != ARPHRD_INFINIBAND;
    return interface_type == ARPHRD_ETHER;
}

Result<GidEntry> find_entry(const DevicePort& port, Id& id, ib_gid_type type)
{
    TRY(require(runs_on(port.device->raw(), id.link().dev_type), ENODEV));
    const auto gid = id.source().host().as<ib_gid>();
    const RcuSection rcu;
    net_device* interface = dev_get_by_index_rcu(&id.network(), id.link().bound_dev_if);
    TRY(require(interface, ENODEV));
    return adopt(rdma_find_gid_by_port(&port.device->raw(), &gid, type, port.number, interface));
}

Result<> fill_link_layer(Id& id)
{
    rdma_dev_addr& link = id.link();
    TRY(require(link.sgid_attr, ENODEV));
    // Only RoCE v2 crosses a router, whatever the port's default is.
    const bool routed = one_of(link.network, RDMA_NETWORK_IPV4, RDMA_NETWORK_IPV6);
    if (routed && link.sgid_attr->gid_type != IB_GID_TYPE_ROCE_UDP_ENCAP)
        if (auto routable = find_entry(id.port(), id, IB_GID_TYPE_ROCE_UDP_ENCAP))
            GidEntry::adopt(std::exchange(link.sgid_attr, routable.take().leak()));

    id.path.rec_type = sa_conv_gid_to_pathrec_type(link.sgid_attr->gid_type);
    id.path.roce.route_resolved = true;
    __builtin_memcpy(id.path.roce.dmac, link.dst_dev_addr, ETH_ALEN);
    return {};
}

Result<> change_igmp(Id& id, int interface_index, const Address& group, bool join)
{
    const auto interface = Ref<net_device>::adopt(dev_get_by_index(&id.network(), interface_index));
    TRY(require(bool{interface}, ENODEV));
    rtnl_lock();
    const Undo unlock(rtnl_unlock);
    in_device* ip = __in_dev_get_rtnl(interface.get());
    TRY(require(ip, ENODEV));
    (join ? ip_mc_inc_group : ip_mc_dec_group)(ip, group.ipv4.raw());
    // The kernel does not say when it has no memory for a new group.
    return require(!join || igmp_members(interface.get(), group.ipv4.raw()), ENOMEM);
}

class Roce final : public IbBackend {
public:
    Result<GidEntry> find_source(const DevicePort& port, Id& id) const override
    {
        return find_entry(port, id, port.gid_type.load());
    }

    ib_gid gid_of(Id& id, bool source) const override
    {
        const Address& address = source ? id.source() : id.destination();
        return address.is_ip() ? address.host().as<ib_gid>() : ib_gid{};
    }

    Result<Ref<net_device>> arrival_interface(const Arrival& arrival, const Address&,
                                              bool) const override
    {
        TRY(require(arrival.source, ENODEV));
        const RcuSection rcu;
        return share(*TRY(check(rdma_read_gid_attr_ndev_rcu(arrival.source))));
    }

    Result<> resolve_route(Id& id, unsigned long) const override
    {
        const auto interface = TRY(interface_of(id.link()));
        const u8 service_type = id.options.service_type.value_or(id.port().service_type.load());
        sa_path_rec& path = id.path = {};
        TRY(fill_link_layer(id));
        path.mtu = iboe_get_mtu(static_cast<int>(interface->mtu));
        TRY(id.history.blame(require(path.mtu, EINVAL), abi::Cause::mtu_too_small));
        path.sgid = gid_of(id, true);
        path.dgid = gid_of(id, false);
        path.pkey = default_pkey;
        path.reversible = 1;
        path.hop_limit = id.source().is_ip() ? id.link().hoplimit : 1;
        path.traffic_class = service_type;
        path.sl = service_level(*interface, service_type);
        path.rate = IB_RATE_PORT_CURRENT;
        // An ACK time-out is two packet lifetimes.
        const u8 ack_timeout = id.options.ack_timeout.value_or(0);
        path.packet_life_time = ack_timeout ? ack_timeout - 1 : ROCE_PACKET_LIFETIME;
        path.mtu_selector = path.rate_selector = path.packet_life_time_selector = IB_SA_EQ;
        if (rdma_protocol_roce_udp_encap(id.id.device, id.id.port_num))
            path.flow_label = network_order(flow_label(id));

        TRY(id.neighbour_watch.start());
        id.use_path();
        id.finish_route(0);
        return {};
    }

    Result<> complete_path(Id& id) const override
    {
        TRY(interface_of(id.link()));
        return fill_link_layer(id);
    }

    Result<> join(Id& id, Membership& membership) const override
    {
        const Address& group = membership.group;
        TRY(require(!group.is_zero(), EINVAL));
        const auto interface = TRY(interface_of(id.link()));
        const bool over_ip = id.port().gid_type.load() == IB_GID_TYPE_ROCE_UDP_ENCAP;
        // It would need MLD, and the kernel offers modules no way to join that without a socket.
        TRY(require(group.family == AF_INET || !over_ip, ENOTSUPP));

        ib_sa_mcmember_rec record{};
        Gid group_gid = group.is_loopback() ? Gid{} : group.host();
        if (!over_ip && group.family == AF_INET && !group.is_loopback())
            group_gid.high = 0xff0eULL << 48;
        record.mgid = group_gid.as<ib_gid>();
        record.port_gid = gid_of(id, true);
        record.pkey = default_pkey;
        record.rate = IB_RATE_PORT_CURRENT;
        record.hop_limit = over_ip ? IPV6_DEFAULT_HOPLIMIT : 1;
        record.mtu = iboe_get_mtu(static_cast<int>(interface->mtu));
        TRY(id.history.blame(require(record.mtu, EINVAL), abi::Cause::mtu_too_small,
                             {.remote = &group}));
        TRY(ensure_qkey(id));
        record.qkey = network_order(id.options.qkey);

        if (over_ip && membership.join_state != 1 << SENDONLY_FULLMEMBER_JOIN) {
            TRY(change_igmp(id, interface->ifindex, group, true));
            membership.igmp_interface = interface->ifindex;
        }
        membership.record_outcome(0, record);
        id.raise(Notice::membership);
        return {};
    }

    void leave(Id& id, Membership& membership) const override
    {
        if (membership.igmp_interface)
            ignore(change_igmp(id, membership.igmp_interface, membership.group, false));
    }
};

constinit const Roce roce;

} // namespace

constinit const Backend& roce_backend = roce;

} // namespace cmxx::cma
