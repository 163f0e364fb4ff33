// SPDX-License-Identifier: GPL-2.0
/// The C interface: each call turns its parameters into a draft and an input for the machine.
#include "mad/module.hpp"
#include "mad/trace.hpp"

using namespace cmxx;
using namespace cmxx::mad;
using proto::Machine;
using proto::Turn;

namespace {

template <wire::Message T> Result<Draft> draft_with(const void* data, size_t size)
{
    // Linux lets several of these calls be made in atomic context.
    Draft draft = TRY(Draft::make(GFP_ON_CREDIT));
    TRY(require(copy_into(draft->make<T>().private_data, bytes_at(data, size)), EINVAL));
    return draft;
}

template <wire::Message T> Result<> act(ib_cm_id& id, Draft draft, const auto& input)
{
    const Result<> done = Connection::of(&id).act(std::move(draft), input);
    if (!done)
        trace::refused(id, T::attribute);
    return done;
}

/// For a message that the machine can write alone when it carries no private data.
template <wire::Message T> int send(ib_cm_id* id, const void* data, u8 size, const auto& input)
{
    Result<Draft> draft = data && size ? draft_with<T>(data, size) : Draft();
    return (draft ? act<T>(*id, draft.take(), input) : draft.error()).status();
}

template <wire::Message T> Result<> add_info(Draft& draft, const void* info, u8 size)
{
    const Bytes bytes = bytes_at(info, size);
    TRY(require(copy_into(draft->as<T>().info, bytes), EINVAL));
    draft->as<T>().info_length = static_cast<u8>(bytes.size());
    return {};
}

Result<wire::Service> active_service(ib_qp_type type)
{
    if (type == IB_QPT_XRC_INI)
        return wire::Service::extended;
    TRY(require(one_of(type, IB_QPT_RC, IB_QPT_UC), EINVAL));
    return type == IB_QPT_RC ? wire::Service::reliable : wire::Service::unreliable;
}

void compose(const ib_cm_req_param& from, wire::Service service, u8 adapter_delay, wire::Mad& mad)
{
    auto& request = mad.as<wire::ConnectRequest>();
    mad.header.attribute_modifier = from.ece.attr_mod;
    request.vendor_id = from.ece.vendor_id;
    request.service_id = network_order(from.service_id);
    wire::set_service(request, service);
    request.local_qpn = from.qp_num;
    request.starting_psn = from.starting_psn;
    request.initiator_depth = from.initiator_depth;
    request.flow_control = from.flow_control;
    request.local_response_timeout = from.local_cm_response_timeout;
    request.remote_response_timeout = from.remote_cm_response_timeout;
    request.max_cm_retries = from.max_cm_retries;
    // These are for the peer's requester, and an XRC target has none.
    if (service != wire::Service::extended) {
        request.responder_resources = from.responder_resources;
        request.retry_count = from.retry_count;
        request.rnr_retry_count = from.rnr_retry_count;
        request.srq = from.srq;
    }
    request.pkey = network_order(from.primary_path->pkey);
    request.mtu = from.primary_path->mtu;
    describe_path(*from.primary_path, from.primary_path_inbound, adapter_delay, request.primary);
    if (from.alternate_path)
        describe_path(*from.alternate_path, nullptr, adapter_delay, request.alternate);
}

void compose(const ib_cm_rep_param& from, bool xrc, u8 adapter_delay, wire::Mad& mad)
{
    auto& reply = mad.as<wire::ConnectReply>();
    mad.header.attribute_modifier = from.ece.attr_mod;
    reply.set_vendor_id(from.ece.vendor_id);
    reply.starting_psn = from.starting_psn;
    reply.responder_resources = from.responder_resources;
    reply.rnr_retry_count = from.rnr_retry_count;
    reply.failover_accepted = from.failover_accepted;
    reply.target_ack_delay = adapter_delay;
    reply.srq = xrc || from.srq;
    if (xrc) {
        reply.local_eecn = from.qp_num;
        return;
    }
    reply.local_qpn = from.qp_num;
    reply.initiator_depth = from.initiator_depth;
    reply.flow_control = from.flow_control;
}

Result<> send_request(ib_cm_id& id, const ib_cm_req_param& from)
{
    sa_path_rec* primary = from.primary_path;
    sa_path_rec* second = from.alternate_path;
    TRY(require(primary, EINVAL));
    TRY(require(!second || (second->pkey == primary->pkey && second->mtu == primary->mtu), EINVAL));
    const wire::Service service = TRY(active_service(from.qp_type));
    Draft draft = TRY(draft_with<wire::ConnectRequest>(from.private_data, from.private_data_len));
    compose(from, service, id.device->attrs.local_ca_ack_delay, *draft);

    Route route = TRY(Route::along(*id.device, *primary, from.ppath_sgid_attr));
    if (from.primary_path_outbound)
        route.data_lid = network_order(from.primary_path_outbound->ib.dlid);
    Box<Route> alternate;
    if (second)
        alternate = TRY(
            Box<Route>::make(GFP_KERNEL_ACCOUNT, TRY(Route::along(*id.device, *second, nullptr))));

    const proto::Intent intent{
        .packet_lifetime = primary->packet_life_time,
        .alternate_packet_lifetime = second ? second->packet_life_time : u8{0},
        .retry_count = from.retry_count,
        .responder_resources = from.responder_resources,
    };
    const auto& request = draft->as<wire::ConnectRequest>();
    return Connection::of(&id).start(std::move(route), std::move(alternate), std::move(draft),
                                     [&](Machine& machine, Turn& turn) {
                                         id.service_id = from.service_id;
                                         return machine.connect(request, intent, turn);
                                     });
}

Result<> send_reply(ib_cm_id& id, const ib_cm_rep_param& from)
{
    Draft draft = TRY(draft_with<wire::ConnectReply>(from.private_data, from.private_data_len));
    wire::Mad& mad = *draft;
    return act<wire::ConnectReply>(id, std::move(draft), [&](Machine& machine, Turn& turn) {
        const bool xrc = machine.agreement().service == wire::Service::extended;
        compose(from, xrc, id.device->attrs.local_ca_ack_delay, mad);
        return machine.accept(mad.as<wire::ConnectReply>(), turn);
    });
}

Result<> send_reject(ib_cm_id& id, wire::Reason reason, Bytes info, Bytes data)
{
    Draft draft;
    if (!info.empty() || !data.empty()) {
        draft = TRY(draft_with<wire::Reject>(data.data(), data.size()));
        TRY(add_info<wire::Reject>(draft, info.data(), static_cast<u8>(info.size())));
    }
    return act<wire::Reject>(id, std::move(draft), [&](Machine& machine, Turn& turn) {
        return machine.reject(reason, turn);
    });
}

Result<> send_look_up(ib_cm_id& id, const ib_cm_sidr_req_param& from)
{
    TRY(require(from.path, EINVAL));
    Draft draft = TRY(draft_with<wire::ServiceRequest>(from.private_data, from.private_data_len));
    auto& request = draft->as<wire::ServiceRequest>();
    request.pkey = network_order(from.path->pkey);
    request.service_id = network_order(from.service_id);
    const proto::Patience patience{from.timeout_ms * proto::millisecond, from.max_cm_retries};
    return Connection::of(&id).start(TRY(Route::along(*id.device, *from.path, from.sgid_attr)), {},
                                     std::move(draft), [&](Machine& machine, Turn& turn) {
                                         id.service_id = from.service_id;
                                         return machine.look_up(patience, turn);
                                     });
}

Result<> answer_look_up(ib_cm_id& id, const ib_cm_sidr_rep_param& from)
{
    Draft draft = TRY(draft_with<wire::ServiceReply>(from.private_data, from.private_data_len));
    TRY(add_info<wire::ServiceReply>(draft, from.info, from.info_length));
    auto& reply = draft->as<wire::ServiceReply>();
    draft->header.attribute_modifier = from.ece.attr_mod;
    reply.vendor_high = static_cast<u16>(from.ece.vendor_id >> 8);
    reply.vendor_low = from.ece.vendor_id;
    reply.qpn = from.qp_num;
    reply.qkey = from.qkey;
    return act<wire::ServiceReply>(id, std::move(draft), [&](Machine& machine, Turn& turn) {
        return machine.answer_look_up(static_cast<wire::ServiceStatus>(from.status), turn);
    });
}

Result<ib_cm_id*> share_listener(ib_device& device, ib_cm_handler handler, u64 service, bool prompt)
{
    Connection& fresh = *TRY(Connection::create(device, handler, nullptr));
    Result<ib_cm_id*> listening = fresh.listen(network_order(service), true, prompt);
    if (!listening || *listening != &fresh.id)
        fresh.destroy(Connection::Unanswered::reject);
    return listening;
}

} // namespace

ib_cm_id* ib_create_cm_id(ib_device* device, ib_cm_handler handler, void* context)
{
    Result<Connection*> made = Connection::create(*device, handler, context);
    return pointer_or_error<ib_cm_id>(made ? Result(&(*made)->id) : made.error());
}

void ib_destroy_cm_id(ib_cm_id* id)
{
    Connection::of(id).destroy(Connection::Unanswered::reject);
}

int ib_cm_listen(ib_cm_id* id, u64 service_id)
{
    return Connection::of(id).listen(network_order(service_id), false, false).status();
}

ib_cm_id* ib_cm_insert_listen(ib_device* device, ib_cm_handler handler, u64 service_id)
{
    return pointer_or_error(share_listener(*device, handler, service_id, false));
}

int ib_send_cm_req(ib_cm_id* id, ib_cm_req_param* parameters)
{
    return send_request(*id, *parameters).status();
}

int ib_send_cm_rep(ib_cm_id* id, ib_cm_rep_param* parameters)
{
    return send_reply(*id, *parameters).status();
}

int ib_send_cm_rtu(ib_cm_id* id, const void* data, u8 size)
{
    return send<wire::ReadyToUse>(
        id, data, size, [](Machine& machine, Turn& turn) { return machine.confirm(turn); });
}

int ib_send_cm_dreq(ib_cm_id* id, const void* data, u8 size)
{
    return send<wire::DisconnectRequest>(
        id, data, size, [](Machine& machine, Turn& turn) { return machine.disconnect(turn); });
}

int ib_send_cm_drep(ib_cm_id* id, const void* data, u8 size)
{
    return send<wire::DisconnectReply>(id, data, size, [](Machine& machine, Turn& turn) {
        return machine.confirm_disconnect(turn);
    });
}

int ib_send_cm_mra(ib_cm_id* id, u8 service_timeout, const void* data, u8 size)
{
    return send<wire::Acknowledgement>(id, data, size, [&](Machine& machine, Turn& turn) {
        const bool delayed = service_timeout & IB_CM_MRA_FLAG_DELAY;
        return machine.acknowledge(service_timeout & ~IB_CM_MRA_FLAG_DELAY, !delayed, turn);
    });
}

int ib_prepare_cm_mra(ib_cm_id* id)
{
    constexpr u8 about_69_seconds = 24;
    return ib_send_cm_mra(id, IB_CM_MRA_FLAG_DELAY | about_69_seconds, nullptr, 0);
}

int ib_send_cm_rej(ib_cm_id* id, ib_cm_rej_reason reason, void* info, u8 info_size,
                   const void* data, u8 size)
{
    return send_reject(*id, static_cast<wire::Reason>(reason), bytes_at(info, info_size),
                       bytes_at(data, size))
        .status();
}

int ib_send_cm_sidr_req(ib_cm_id* id, ib_cm_sidr_req_param* parameters)
{
    return send_look_up(*id, *parameters).status();
}

int ib_send_cm_sidr_rep(ib_cm_id* id, ib_cm_sidr_rep_param* parameters)
{
    return answer_look_up(*id, *parameters).status();
}

int ib_cm_notify(ib_cm_id* id, ib_event_type event)
{
    if (event != IB_EVENT_COMM_EST)
        return event == IB_EVENT_PATH_MIG ? Connection::of(id).migrate().status() : -EINVAL;
    const int status = Connection::of(id).assume_established().status();
    if (status == -EINVAL)
        trace_icm_establish_err(id);
    return status;
}

int ib_cm_init_qp_attr(ib_cm_id* id, ib_qp_attr* attributes, int* mask)
{
    const Result<> described = Connection::of(id).describe_qp(*attributes, *mask);
    if (!described)
        trace::no_qp_attributes(*id, attributes->qp_state);
    return described.status();
}

void cmxx_ib_cm_set_prompt(ib_cm_id* id)
{
    Connection::of(id).set_prompt();
}

int cmxx_ib_cm_start_over(ib_cm_id* id, bool failed)
{
    return Connection::of(id).start_over(failed).status();
}

ib_cm_id* cmxx_ib_cm_listen_prompt(ib_device* device, ib_cm_handler handler, u64 service_id)
{
    return pointer_or_error(share_listener(*device, handler, service_id, true));
}

bool cmxx_ib_cm_may_block(ib_cm_id* id)
{
    return Connection::of(id).handler_may_block();
}

u8 cmxx_ib_cm_count_sends(ib_cm_id* id)
{
    return Connection::of(id).count_sends();
}

void cmxx_ib_cm_cork(ib_device* device, u32 port_number)
{
    if (Port* port = Port::find(*device, port_number))
        port->outbox.cork();
}

void cmxx_ib_cm_flush(ib_device* device, u32 port_number)
{
    if (Port* port = Port::find(*device, port_number))
        port->outbox.flush();
}

cmxx_lobby* cmxx_lobby_open()
{
    return allocate<cmxx_lobby>(GFP_KERNEL_ACCOUNT);
}

void cmxx_lobby_resize(cmxx_lobby* lobby, u32 places)
{
    lobby->resize(places);
}

void cmxx_lobby_count(cmxx_lobby* lobby, u32* places, u32* requests)
{
    lobby->count(*places, *requests);
}

void cmxx_lobby_close(cmxx_lobby* lobby)
{
    Ref<cmxx_lobby>::adopt(lobby)->resize(~0U);
}

int cmxx_lobby_enter(cmxx_lobby* lobby, ib_cm_id* request)
{
    if (request)
        return Connection::of(request).enter(*lobby);
    return lobby->try_enter() ? 0 : -EBUSY;
}

void cmxx_lobby_leave(cmxx_lobby* lobby)
{
    lobby->leave();
}
