// SPDX-License-Identifier: GPL-2.0
#include "mad/packet.hpp"

namespace cmxx::mad {
namespace {

constexpr u16 no_vlan = 0xffff;

const rdma_network_hdr* as_network_header(const ib_grh* header)
{
    return reinterpret_cast<const rdma_network_hdr*>(header);
}

} // namespace

rdma_network_type Packet::network_type() const
{
    if (completion().wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
        return static_cast<rdma_network_type>(completion().network_hdr_type);
    const ib_grh* header = received_->recv_buf.grh;
    if (ib_get_rdma_header_version(as_network_header(header)) == 4)
        return RDMA_NETWORK_IPV4;
    return header->next_hdr == NEXT_HEADER_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

Result<> Packet::find_roce_sender_at_once(Port& port, AddressVector& sender) const
{
    const ib_wc& wc = completion();
    const ib_grh* header = received_->recv_buf.grh;
    const rdma_network_type network = network_type();
    ib_gid ours{};
    ib_gid theirs{};
    TRY(require(wc.wc_flags & IB_WC_GRH, EINVAL));
    TRY(check(ib_get_gids_from_rdma_hdr(as_network_header(header), network, &theirs, &ours)));

    // Where several VLANs have the same GID this may be the wrong one, and ib_core must search.
    auto source = TRY(adopt(rdma_find_gid_by_port(
        &port.device(), &ours, ib_network_to_gid_type(network), port.number(), nullptr)));
    u16 vlan = no_vlan;
    TRY(check(rdma_read_gid_l2_fields(source.get(), &vlan, nullptr)));
    TRY(require(vlan == (wc.wc_flags & IB_WC_WITH_VLAN ? wc.vlan_id : no_vlan), EAGAIN));

    Address local = Address::of_gid(Gid::of(ours));
    const Address remote = Address::of_gid(Gid::of(theirs));
    TRY(require(local.family == remote.family, EINVAL));
    rdma_dev_addr link{};
    {
        const RcuSection rcu;
        const net_device* interface = TRY(check(rdma_read_gid_attr_ndev_rcu(source.get())));
        link.net = dev_net(interface);
        link.bound_dev_if = interface->ifindex;
        TRY(resolve_at_once(local, remote, link));
    }

    const u32 class_and_flow = network_order(header->version_tclass_flow);
    sender.type = RDMA_AH_ATTR_TYPE_ROCE;
    sender.port_num = port.number();
    sender.sl = wc.sl;
    sender.ah_flags = IB_AH_GRH;
    sender.grh.dgid = theirs;
    sender.grh.flow_label = class_and_flow & 0xfffff;
    sender.grh.traffic_class = static_cast<u8>(class_and_flow >> 20);
    sender.grh.hop_limit = static_cast<u8>(link.hoplimit);
    sender.grh.sgid_index = static_cast<u8>(source->index);
    sender.grh.sgid_attr = source.leak();
    __builtin_memcpy(sender.roce.dmac, link.dst_dev_addr, ETH_ALEN);
    return {};
}

Result<> Packet::find_sender(Port& port, bool may_wait, AddressVector& sender) const
{
    if (port.is_roce() && !may_wait)
        return require(bool{find_roce_sender_at_once(port, sender)}, EAGAIN);
    // On RoCE this waits for up to a second.
    return check(ib_init_ah_attr_from_wc(&port.device(), port.number(), received_->wc,
                                         received_->recv_buf.grh, &sender));
}

} // namespace cmxx::mad
