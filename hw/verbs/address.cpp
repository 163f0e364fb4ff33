// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/address.hpp"

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

/// The card's fastest limit that is within `rate`, whose values are not in order of speed.
u8 static_rate_for(const prm::Capabilities& card, u8 rate)
{
    if (rate == IB_RATE_PORT_CURRENT)
        return 0;
    const auto speed = [](unsigned code) { return ib_rate_to_mbps(static_cast<ib_rate>(code)); };
    const int wanted = speed(rate);
    if (wanted <= 0)
        return 0;

    unsigned best = IB_RATE_2_5_GBPS;
    for (unsigned offered = card.static_rates >> prm::static_rate_offset; offered;
         offered &= offered - 1) {
        const unsigned code = std::countr_zero(offered);
        if (code == rate)
            return code + prm::static_rate_offset;
        if (speed(code) <= wanted && speed(code) > speed(best))
            best = code;
    }
    return best + prm::static_rate_offset;
}

} // namespace

template <class Route>
Result<> encode_route(Device& device, u32 port, const rdma_ah_attr& address, Route& route)
{
    TRY(require(address.type == RDMA_AH_ATTR_TYPE_IB && device.has_port(port), EINVAL));
    TRY(set_exactly(route.service_level, address.sl));
    TRY(set_exactly(route.path_bits, address.ib.src_path_bits));
    route.remote_lid = address.ib.dlid;
    route.static_rate = static_rate_for(device.card.capabilities, address.static_rate);
    if (!(address.ah_flags & IB_AH_GRH))
        return {};

    const ib_global_route& global = address.grh;
    TRY(require(global.sgid_index < device.port(port).gid_count(), EINVAL));
    TRY(set_exactly(route.flow_label, global.flow_label));
    route.has_grh = 1;
    route.gid_index = global.sgid_index;
    route.hop_limit = global.hop_limit;
    route.traffic_class = global.traffic_class;
    route.remote_gid = Gid::of(global.dgid);
    return {};
}

template <class Route> rdma_ah_attr decode_route(u32 port, const Route& route)
{
    rdma_ah_attr address{};
    address.type = RDMA_AH_ATTR_TYPE_IB;
    address.port_num = port;
    address.sl = route.service_level;
    address.ib.src_path_bits = route.path_bits;
    address.ib.dlid = route.remote_lid;
    address.static_rate = max(route.static_rate - prm::static_rate_offset, 0);
    if (route.has_grh) {
        address.ah_flags = IB_AH_GRH;
        address.grh.flow_label = route.flow_label;
        address.grh.sgid_index = route.gid_index;
        address.grh.hop_limit = route.hop_limit;
        address.grh.traffic_class = route.traffic_class;
        address.grh.dgid = route.remote_gid.template as<ib_gid>();
    }
    return address;
}

template Result<> encode_route(Device&, u32, const rdma_ah_attr&, prm::Path&);
template rdma_ah_attr decode_route(u32, const prm::Path&);

Result<> AddressHandle::open(rdma_ah_init_attr* wanted, ib_udata*)
{
    const rdma_ah_attr& address = *wanted->ah_attr;
    vector_.port = address.port_num;
    vector_.pd = ProtectionDomain::of(core().pd).number();
    return encode_route(Device::of(core().device), address.port_num, address, vector_);
}

Result<> AddressHandle::query(rdma_ah_attr* address) const
{
    *address = decode_route(vector_.port, vector_);
    return {};
}

void provide_addresses(ib_device_ops& operations)
{
    operations.size_ib_ah = AddressHandle::joint_size();
    operations.create_ah = AddressHandle::create;
    operations.query_ah = verb<AddressHandle, &AddressHandle::query>;
    operations.destroy_ah = AddressHandle::destroy;
}

} // namespace cmxx::hermon::verbs
