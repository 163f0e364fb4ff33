// SPDX-License-Identifier: GPL-2.0
#include "mad/events.hpp"

namespace cmxx::mad {

using proto::Event;

namespace {

ib_qp_type passive_qp_type(wire::Service service)
{
    constexpr std::array types{IB_QPT_RC, IB_QPT_UC, IB_QPT_XRC_TGT, ib_qp_type{}};
    return types[number(service)];
}

/// The partition that the packet really came in, whatever it says itself.
u16 arrival_pkey(Port& port, const Packet& packet)
{
    u16 pkey = 0;
    ib_get_cached_pkey(&port.device(), port.number(), packet.completion().pkey_index, &pkey);
    return pkey;
}

} // namespace

ConsumerEvent::ConsumerEvent(Event kind, const Packet& packet, const EventSource& source)
{
    event_.event = static_cast<ib_cm_event_type>(kind);
    if (!packet) {
        if (!one_of(kind, Event::user_established, Event::timewait_exit))
            event_.param.send_status = IB_WC_RESP_TIMEOUT_ERR;
        return;
    }
    wire::Mad& mad = packet.mad();
    event_.private_data = const_cast<u8*>(wire::private_data(mad).data());

    switch (kind) {
    case Event::req_received:
        describe_request(packet, source);
        break;
    case Event::rep_received:
        describe_reply(mad, source);
        break;
    case Event::sidr_req_received:
        describe_look_up(packet, source);
        break;
    case Event::mra_received:
        event_.param.mra_rcvd = {mad.as<wire::Acknowledgement>().service_timeout};
        break;
    case Event::rej_received: {
        auto& reject = mad.as<wire::Reject>();
        event_.param.rej_rcvd = {.reason = static_cast<ib_cm_rej_reason>(u16{reject.reason}),
                                 .ari = reject.info.data(),
                                 .ari_length = reject.info_length};
        break;
    }
    case Event::lap_received:
        alternate_ =
            loaded_path(source.route.port(), packet, source.agreement.pkey, source.agreement.mtu);
        event_.param.lap_rcvd = {&alternate_};
        break;
    case Event::sidr_rep_received: {
        auto& reply = mad.as<wire::ServiceReply>();
        event_.param.sidr_rep_rcvd = {.status = static_cast<ib_cm_sidr_status>(reply.status),
                                      .qkey = reply.qkey,
                                      .qpn = reply.qpn,
                                      .info = reply.info.data(),
                                      .sgid_attr = source.route.peer->key().source,
                                      .info_len = reply.info_length};
        break;
    }
    default:
        break;
    }
}

void ConsumerEvent::describe_request(const Packet& packet, const EventSource& source)
{
    const auto& request = packet.mad().as<wire::ConnectRequest>();
    Port& port = source.route.port();
    const rdma_ah_attr sender = source.route.peer->address_vector(0);
    primary_ = primary_path(port, packet, sender);
    // Its route was checked when the request came in.
    if (port.is_roce())
        primary_.roce.route_resolved = true;
    restore_port_gid(port, primary_);
    const bool has_alternate = wire::has_alternate_path(request);
    if (has_alternate) {
        alternate_ = alternate_path(packet, primary_);
        restore_port_gid(port, alternate_);
    }

    event_.param.req_rcvd = {
        .listen_id = source.listener,
        .bth_pkey = arrival_pkey(port, packet),
        .port = static_cast<u8>(port.number()),
        .primary_path = &primary_,
        .alternate_path = has_alternate ? &alternate_ : nullptr,
        .ppath_sgid_attr = sender.grh.sgid_attr,
        .remote_ca_guid = request.local_guid.raw(),
        .remote_qkey = request.local_qkey,
        .remote_qpn = request.local_qpn,
        .qp_type = passive_qp_type(wire::service_of(request)),
        .starting_psn = request.starting_psn,
        .responder_resources = request.initiator_depth,
        .initiator_depth = request.responder_resources,
        .local_cm_response_timeout = request.remote_response_timeout,
        .flow_control = request.flow_control,
        .remote_cm_response_timeout = request.local_response_timeout,
        .retry_count = request.retry_count,
        .rnr_retry_count = request.rnr_retry_count,
        .srq = request.srq,
        .ece = {request.vendor_id, packet.mad().header.attribute_modifier},
    };
}

void ConsumerEvent::describe_reply(const wire::Mad& mad, const EventSource& source)
{
    const auto& reply = mad.as<wire::ConnectReply>();
    event_.param.rep_rcvd = {
        .remote_ca_guid = reply.local_guid.raw(),
        .remote_qkey = reply.local_qkey,
        .remote_qpn = source.agreement.remote_qpn,
        .starting_psn = reply.starting_psn,
        .responder_resources = reply.initiator_depth,
        .initiator_depth = reply.responder_resources,
        .target_ack_delay = reply.target_ack_delay,
        .failover_accepted = reply.failover_accepted,
        .flow_control = reply.flow_control,
        .rnr_retry_count = reply.rnr_retry_count,
        .srq = reply.srq,
        .ece = {reply.vendor_id(), mad.header.attribute_modifier},
    };
}

void ConsumerEvent::describe_look_up(const Packet& packet, const EventSource& source)
{
    const auto& request = packet.mad().as<wire::ServiceRequest>();
    Port& port = source.route.port();
    event_.param.sidr_req_rcvd = {
        .listen_id = source.listener,
        .service_id = request.service_id.raw(),
        .sgid_attr = source.route.peer->key().source,
        .bth_pkey = arrival_pkey(port, packet),
        .port = static_cast<u8>(port.number()),
        .pkey = request.pkey,
    };
}

} // namespace cmxx::mad
