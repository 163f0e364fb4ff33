// SPDX-License-Identifier: GPL-2.0
#include "mad/path.hpp"

#include "mad/proto/time.hpp"

namespace cmxx::mad {
namespace {

constexpr u16 permissive_lid = 0xffff;
constexpr u32 first_multicast_lid = 0xc000;

bool is_omni_path(Port& port, const Gid& gid)
{
    return wire::holds_long_lid(gid) && rdma_cap_opa_ah(&port.device(), port.number());
}

/// `described` is from the sender's side, so local and remote change places.
sa_path_rec reversed(const auto& described, sa_path_rec_type type, u16 pkey, u8 mtu)
{
    sa_path_rec path{};
    path.rec_type = type;
    path.sgid = described.remote_gid.template as<ib_gid>();
    path.dgid = described.local_gid.template as<ib_gid>();
    if (type == SA_PATH_REC_TYPE_OPA) {
        path.opa.slid = network_order(static_cast<u32>(described.remote_gid.low));
        path.opa.dlid = network_order(static_cast<u32>(described.local_gid.low));
    } else if (type == SA_PATH_REC_TYPE_IB) {
        path.ib.slid = described.remote_lid.raw();
        path.ib.dlid = described.local_lid.raw();
    }
    path.flow_label = network_order(u32{described.flow_label});
    path.traffic_class = described.traffic_class;
    path.hop_limit = described.hop_limit;
    path.sl = described.service_level;
    path.rate = described.packet_rate;
    path.packet_life_time = max<u8>(described.ack_timeout, 1) - 1;
    path.pkey = network_order(pkey);
    path.mtu = mtu;
    path.mtu_selector = path.rate_selector = path.packet_life_time_selector = IB_SA_EQ;
    path.reversible = 1;
    return path;
}

sa_path_rec reversed(const wire::ConnectRequest& request, const wire::RequestPath& described,
                     sa_path_rec_type type)
{
    sa_path_rec path = reversed(described, type, request.pkey, request.mtu);
    path.service_id = request.service_id.raw();
    return path;
}

sa_path_rec_type infiniband_type(Port& port, const Gid& sender)
{
    return is_omni_path(port, sender) ? SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB;
}

} // namespace

Result<Route> Route::along(ib_device& device, sa_path_rec& path, const ib_gid_attr* source)
{
    GidEntry found;
    if (!source) {
        auto entry =
            adopt(rdma_find_gid(&device, &path.sgid, sa_conv_pathrec_to_gid_type(&path), nullptr));
        TRY(require(bool{entry}, EINVAL));
        found = entry.take();
    }
    const ib_gid_attr& origin = source ? *source : *found;
    Port* port = Port::find(*origin.device, origin.port_num);
    TRY(require(port, EINVAL));

    Route route;
    TRY(check(ib_find_cached_pkey(origin.device, origin.port_num, network_order(path.pkey),
                                  &route.pkey_index)));
    AddressVector vector;
    TRY(check(ib_init_ah_attr_from_path(origin.device, origin.port_num, &path, &vector, source)));
    route.peer = TRY(port->peers.find(*port, vector));
    route.flow_label = vector.grh.flow_label;
    return route;
}

Result<Route> Route::back_to(Port& port, const Packet& packet, const rdma_ah_attr& sender)
{
    // Of an IPv4 packet, ib_core takes the class from bytes that the device need not have written.
    rdma_ah_attr vector = sender;
    if (port.is_roce() && Gid::of(sender.grh.dgid).is_ipv4())
        vector.grh.traffic_class = packet.ipv4_service_type();
    return Route{.peer = TRY(port.peers.find(port, vector)),
                 .flow_label = sender.grh.flow_label,
                 .pkey_index = packet.completion().pkey_index};
}

rdma_ah_attr Route::data_vector() const
{
    rdma_ah_attr vector = peer->address_vector(flow_label);
    if (vector.type == RDMA_AH_ATTR_TYPE_IB && !one_of(data_lid, 0, permissive_lid))
        vector.ib.dlid = data_lid;
    return vector;
}

void describe_path(const sa_path_rec& path, const sa_path_rec* inbound, u8 adapter_delay,
                   wire::RequestPath& described)
{
    u32 local_lid = 0;
    u32 remote_lid = 0;
    if (path.rec_type == SA_PATH_REC_TYPE_OPA) {
        local_lid = network_order(path.opa.slid);
        remote_lid = network_order(path.opa.dlid);
    } else if (path.rec_type == SA_PATH_REC_TYPE_IB) {
        local_lid = network_order(path.ib.slid);
        remote_lid = network_order(path.ib.dlid);
    }
    described.local_gid = Gid::of(path.sgid);
    described.remote_gid = Gid::of(path.dgid);
    if (path.rec_type == SA_PATH_REC_TYPE_OPA &&
        max(local_lid, remote_lid) >= first_multicast_lid) {
        described.local_gid.low = wire::omni_path_oui << 40 | std::exchange(local_lid, 0);
        described.remote_gid.low = wire::omni_path_oui << 40 | std::exchange(remote_lid, 0);
    }

    const bool subnet_local = path.hop_limit <= 1;
    if (!subnet_local) {
        local_lid = inbound ? network_order(inbound->ib.dlid) : permissive_lid;
        remote_lid = permissive_lid;
    }
    described.local_lid = static_cast<u16>(local_lid);
    described.remote_lid = static_cast<u16>(remote_lid);
    described.subnet_local = subnet_local;
    described.flow_label = network_order(path.flow_label);
    described.packet_rate = path.rate;
    described.traffic_class = path.traffic_class;
    described.hop_limit = path.hop_limit;
    described.service_level = path.sl;
    described.ack_timeout = proto::ack_timeout(path.packet_life_time, adapter_delay);
}

sa_path_rec primary_path(Port& port, const Packet& request, const rdma_ah_attr& sender)
{
    const auto& req = request.mad().as<wire::ConnectRequest>();
    const ib_gid_attr* source = sender.grh.sgid_attr;
    sa_path_rec path = reversed(req, req.primary,
                                port.is_roce() ? sa_conv_gid_to_pathrec_type(source->gid_type)
                                               : infiniband_type(port, req.primary.local_gid));
    path.hop_limit = sender.grh.hop_limit;
    if (path.rec_type == SA_PATH_REC_TYPE_IB)
        path.ib.dlid = network_order(static_cast<u16>(request.completion().slid));
    if (port.is_roce()) {
        __builtin_memcpy(path.roce.dmac, sender.roce.dmac, ETH_ALEN);
        // The route to the sender is known. ib_core checks any other that the request names, and
        // that RoCE v1 is not asked to cross a router.
        path.roce.route_resolved = path.rec_type == SA_PATH_REC_TYPE_ROCE_V2 &&
                                   req.primary.local_gid == Gid::of(sender.grh.dgid) &&
                                   req.primary.remote_gid == Gid::of(source->gid);
    }
    return path;
}

sa_path_rec alternate_path(const Packet& request, const sa_path_rec& primary)
{
    const auto& req = request.mad().as<wire::ConnectRequest>();
    return reversed(req, req.alternate, primary.rec_type);
}

sa_path_rec loaded_path(Port& port, const Packet& lap, u16 pkey, u8 mtu)
{
    const wire::LoadedPath& described = lap.mad().as<wire::LoadAlternatePath>().path;
    return reversed(described, infiniband_type(port, described.local_gid), pkey, mtu);
}

void localise_paths(const Packet& request)
{
    const ib_wc& completion = request.completion();
    auto& req = request.mad().as<wire::ConnectRequest>();
    for (wire::RequestPath* path : {&req.primary, &req.alternate}) {
        if (path->subnet_local)
            continue;
        if (path->local_lid == permissive_lid) {
            path->local_lid = static_cast<u16>(completion.slid);
            path->service_level = completion.sl;
        }
        if (path->remote_lid == permissive_lid)
            path->remote_lid = completion.dlid_path_bits;
    }
}

void restore_port_gid(Port& port, sa_path_rec& path)
{
    if (is_omni_path(port, Gid::of(path.sgid)))
        rdma_query_gid(&port.device(), port.number(), 0, &path.sgid);
}

} // namespace cmxx::mad
