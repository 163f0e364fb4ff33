// SPDX-License-Identifier: GPL-2.0
#include "cma/ib_backend.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

/// 4.3 s for each of 16 sends, as Linux asks for. ib_cm retries sooner where it can.
constexpr u8 response_timeout = 20;
constexpr unsigned long look_up_timeout_ms = 4096;
constexpr u8 max_retries = 15;
constexpr u8 most_qp_retries = 7;

ib_cm_id* transport_of(Id& id)
{
    return static_cast<ib_cm_id*>(id.transport);
}

Bytes private_data_of(const rdma_conn_param& parameters)
{
    return bytes_at(parameters.private_data, parameters.private_data_len);
}

/// `room` is for the consumer's own data, in the message that was to be sent.
Result<> explain_size(Id& id, Result<> sent, Bytes private_data, size_t room)
{
    if (!sent && private_data.size() > room)
        id.history.blame(static_cast<int>(room), abi::Cause::private_data_too_long);
    return sent;
}

/// The IP header, if the id needs one, and then the consumer's data.
class RequestData {
public:
    Result<> compose(Id& id, const rdma_conn_param& parameters)
    {
        const size_t start = IbBackend::header_size(id);
        if (start) {
            const auto header = IpHeader::between(id.source(), id.destination());
            __builtin_memcpy(bytes_.data(), &header, sizeof(header));
        }
        const Bytes own = private_data_of(parameters);
        TRY(require(copy_into(std::span(bytes_).subspan(start), own), EINVAL));
        size_ = static_cast<u8>(start + own.size());
        return {};
    }

    const void* data() const { return bytes_.data(); }
    u8 size() const { return size_; }

private:
    std::array<u8, IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE> bytes_;
    u8 size_ = 0;
};

Result<> send_look_up(Id& id, const RequestData& data)
{
    ib_cm_sidr_req_param request{
        .path = id.id.route.path_rec,
        .sgid_attr = id.link().sgid_attr,
        .service_id = network_order(id.service_id(id.destination())),
        .timeout_ms = look_up_timeout_ms,
        .private_data = data.data(),
        .private_data_len = data.size(),
        .max_cm_retries = max_retries,
    };
    id.trace<trace_cm_send_sidr_req>();
    return check(ib_send_cm_sidr_req(transport_of(id), &request));
}

Result<> send_request(Id& id, const rdma_conn_param& parameters, const RequestData& data)
{
    const rdma_route& route = id.id.route;
    ib_cm_req_param request{
        .primary_path = route.path_rec,
        .primary_path_inbound = route.path_rec_inbound,
        .primary_path_outbound = route.path_rec_outbound,
        .alternate_path = route.num_pri_alt_paths == 2 ? &route.path_rec[1] : nullptr,
        .ppath_sgid_attr = id.link().sgid_attr,
        .service_id = network_order(id.service_id(id.destination())),
        .qp_num = id.qp_num,
        .qp_type = id.id.qp_type,
        .starting_psn = id.starting_psn,
        .private_data = data.data(),
        .private_data_len = data.size(),
        .responder_resources = parameters.responder_resources,
        .initiator_depth = parameters.initiator_depth,
        .remote_cm_response_timeout = response_timeout,
        .flow_control = parameters.flow_control,
        .local_cm_response_timeout = response_timeout,
        .retry_count = min(parameters.retry_count, most_qp_retries),
        .rnr_retry_count = min(parameters.rnr_retry_count, most_qp_retries),
        .max_cm_retries = max_retries,
        .srq = id.options.srq,
        .ece = id.options.ece,
    };
    id.trace<trace_cm_send_req>(id.qp_num);
    return check(ib_send_cm_req(transport_of(id), &request));
}

Result<> send_reply(Id& id, const rdma_conn_param& parameters)
{
    TRY(id.qp_to_receive(&parameters));
    TRY(id.qp_to_send(&parameters));
    ib_cm_rep_param reply{
        .qp_num = id.qp_num,
        .starting_psn = id.starting_psn,
        .private_data = parameters.private_data,
        .private_data_len = parameters.private_data_len,
        .responder_resources = parameters.responder_resources,
        .initiator_depth = parameters.initiator_depth,
        .failover_accepted = 0,
        .flow_control = parameters.flow_control,
        .rnr_retry_count = min(parameters.rnr_retry_count, most_qp_retries),
        .srq = id.options.srq,
        .ece = id.options.ece,
    };
    id.trace<trace_cm_send_rep>(id.qp_num);
    return explain_size(id, check(ib_send_cm_rep(transport_of(id), &reply)),
                        private_data_of(parameters), IB_CM_REP_PRIVATE_DATA_SIZE);
}

Result<> send_ready(Id& id)
{
    TRY(id.qp_to_receive(nullptr));
    TRY(id.qp_to_send(nullptr));
    id.trace<trace_cm_send_rtu>();
    return check(ib_send_cm_rtu(transport_of(id), nullptr, 0));
}

Result<> answer_look_up(Id& id, ib_cm_sidr_status status, Bytes private_data)
{
    ib_cm_sidr_rep_param reply{};
    reply.status = status;
    reply.private_data = private_data.data();
    reply.private_data_len = static_cast<u8>(private_data.size());
    if (status == IB_SIDR_SUCCESS) {
        reply.qp_num = id.qp_num;
        reply.qkey = id.options.qkey;
        reply.ece = id.options.ece;
    }
    id.trace<trace_cm_send_sidr_rep>();
    return explain_size(id, check(ib_send_cm_sidr_rep(transport_of(id), &reply)), private_data,
                        IB_CM_SIDR_REP_PRIVATE_DATA_SIZE);
}

void on_reply(Id& id, const ib_cm_event& from, rdma_cm_event& event)
{
    const ib_cm_rep_event_param& reply = from.param.rep_rcvd;
    event.ece = reply.ece;
    event.param.conn = {
        .private_data = from.private_data,
        .private_data_len = IB_CM_REP_PRIVATE_DATA_SIZE,
        .responder_resources = reply.responder_resources,
        .initiator_depth = reply.initiator_depth,
        .flow_control = static_cast<u8>(reply.flow_control),
        .retry_count = 0,
        .rnr_retry_count = static_cast<u8>(reply.rnr_retry_count),
        .srq = static_cast<u8>(reply.srq),
        .qp_num = reply.remote_qpn,
        .qkey = 0,
    };
    if (!id.id.qp) {
        // Until the consumer answers, ib_cm meets each duplicate with an MRA.
        id.trace<trace_cm_send_mra>();
        event.event = RDMA_CM_EVENT_CONNECT_RESPONSE;
        return;
    }
    event.status = id.accept(nullptr).status();
    event.event = event.status ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
}

void on_look_up_reply(Id& id, const ib_cm_event& from, AddressVector& vector, rdma_cm_event& event)
{
    const ib_cm_sidr_rep_event_param& reply = from.param.sidr_rep_rcvd;
    rdma_ud_param& datagram = event.param.ud;
    datagram.private_data = from.private_data;
    datagram.private_data_len = IB_CM_SIDR_REP_PRIVATE_DATA_SIZE;
    if (reply.status != IB_SIDR_SUCCESS) {
        event.event = RDMA_CM_EVENT_UNREACHABLE;
        event.status = static_cast<int>(reply.status);
        return;
    }
    const Result<> agreed = id.options.agree_on_qkey(reply.qkey);
    if (!id.history.blame(agreed, abi::Cause::qkey_mismatch))
        id.history.on_failure();
    event.status = agreed.status()
                       ?: ib_init_ah_attr_from_path(id.id.device, id.id.port_num,
                                                    id.id.route.path_rec, &vector, reply.sgid_attr);
    event.event = event.status ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ESTABLISHED;
    if (event.status)
        return;
    datagram.ah_attr = vector;
    datagram.qp_num = reply.qpn;
    datagram.qkey = reply.qkey;
}

/// Returns whether the consumer is to hear of it. `vector` backs a datagram event's address.
bool translate(Id& id, const ib_cm_event& from, AddressVector& vector, rdma_cm_event& event)
{
    if (!id.state.is(from.event == IB_CM_TIMEWAIT_EXIT ? State::disconnect : State::connect))
        return false;
    switch (from.event) {
    case IB_CM_REQ_ERROR:
    case IB_CM_REP_ERROR:
    case IB_CM_SIDR_REQ_ERROR:
        event.event = RDMA_CM_EVENT_UNREACHABLE;
        event.status = -ETIMEDOUT;
        return true;
    case IB_CM_MRA_RECEIVED:
        id.history.on_acknowledged();
        return false;
    case IB_CM_REP_RECEIVED:
        on_reply(id, from, event);
        return true;
    case IB_CM_SIDR_REP_RECEIVED:
        on_look_up_reply(id, from, vector, event);
        return true;
    case IB_CM_RTU_RECEIVED:
    case IB_CM_USER_ESTABLISHED:
        event.event = RDMA_CM_EVENT_ESTABLISHED;
        return true;
    case IB_CM_REJ_RECEIVED:
        ignore(id.qp_to_error());
        event.event = RDMA_CM_EVENT_REJECTED;
        event.status = static_cast<int>(from.param.rej_rcvd.reason);
        event.param.conn.private_data = from.private_data;
        event.param.conn.private_data_len = IB_CM_REJ_PRIVATE_DATA_SIZE;
        return true;
    case IB_CM_DREQ_RECEIVED:
    case IB_CM_DREP_RECEIVED:
    case IB_CM_DREQ_ERROR:
        event.event = RDMA_CM_EVENT_DISCONNECTED;
        event.status = from.event == IB_CM_DREQ_ERROR ? -ETIMEDOUT : 0;
        return id.state.move(State::connect, State::disconnect);
    case IB_CM_TIMEWAIT_EXIT:
        event.event = RDMA_CM_EVENT_TIMEWAIT_EXIT;
        return true;
    default:
        return false;
    }
}

/// Before the other side is known, and for a datagram QP, which has none.
Result<> describe_unconnected_qp(Id& id, ib_qp_attr& attributes, int& mask)
{
    TRY(check(
        ib_find_cached_pkey(id.id.device, id.id.port_num, pkey_of(id.id), &attributes.pkey_index)));
    attributes.port_num = id.id.port_num;
    mask = IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX;
    if (!id.is_datagram()) {
        attributes.qp_access_flags = 0;
        mask |= IB_QP_ACCESS_FLAGS;
        return {};
    }
    TRY(IbBackend::ensure_qkey(id));
    attributes.qkey = id.options.qkey;
    mask |= IB_QP_QKEY;
    return {};
}

} // namespace

int IbBackend::on_event(ib_cm_id* transport, const ib_cm_event* from)
{
    Id& id = *static_cast<Id*>(transport->context);
    auto handler = id.handler_mutex.lock();
    if (id.state.is(State::connect) && id.path_claim && id.path_claim->intercept(*from))
        return 0;
    // The device waits for ib_cm to finish this call, so the vector may outlast the id.
    AddressVector vector;
    rdma_cm_event event{};
    return translate(id, *from, vector, event) ? id.deliver_from_transport(event, handler) : 0;
}

std::optional<rdma_cm_event> IbBackend::review_path(Id& id)
{
    const ib_cm_event* failure = id.path_claim ? id.path_claim->review() : nullptr;
    AddressVector unused;
    rdma_cm_event event{};
    if (failure && translate(id, *failure, unused, event))
        return event;
    return {};
}

void IbBackend::adopt(Id& id, ib_cm_id& transport)
{
    id.transport = &transport;
    transport.context = &id;
    transport.cm_handler = on_event;
    if (id.is_user())
        cmxx_ib_cm_set_prompt(&transport);
}

Result<> IbBackend::ensure_qkey(Id& id)
{
    if (id.options.qkey)
        return {};
    if (one_of(id.id.ps, RDMA_PS_UDP, RDMA_PS_IB))
        id.options.qkey = RDMA_UDP_QKEY;
    if (id.id.ps == RDMA_PS_IPOIB) {
        ib_sa_mcmember_rec broadcast{};
        TRY(read_broadcast_group(id, broadcast));
        id.options.qkey = network_order(broadcast.qkey);
    }
    return {};
}

Result<> IbBackend::read_broadcast_group(Id& id, ib_sa_mcmember_rec& record)
{
    ib_gid group{};
    ib_addr_get_mgid(&id.link(), &group);
    return check(ib_sa_get_mcmember_rec(id.id.device, id.id.port_num, &group, &record));
}

Result<> IbBackend::listen(Id& id, int) const
{
    id.transport = TRY(check(cmxx_ib_cm_listen_prompt(id.id.device, on_request,
                                                      network_order(id.service_id(id.source())))));
    return {};
}

Result<> IbBackend::request(Id& id, const rdma_conn_param& parameters)
{
    RequestData data;
    TRY(data.compose(id, parameters));
    return id.is_datagram() ? send_look_up(id, data) : send_request(id, parameters, data);
}

Result<> IbBackend::connect(Id& id, const rdma_conn_param& parameters) const
{
    adopt(id, *TRY(check(ib_create_cm_id(id.id.device, on_event, &id))));
    const size_t room =
        id.is_datagram() ? IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE : IB_CM_REQ_PRIVATE_DATA_SIZE;
    TRY(explain_size(id, request(id, parameters), private_data_of(parameters),
                     room - header_size(id)));
    if (id.path_claim)
        id.path_claim->on_request_sent(parameters);
    return {};
}

Result<> IbBackend::accept(Id& id, const rdma_conn_param* parameters) const
{
    if (!id.is_datagram())
        return parameters ? send_reply(id, *parameters) : send_ready(id);
    TRY(parameters && parameters->qkey ? id.options.agree_on_qkey(parameters->qkey)
                                       : ensure_qkey(id));
    return answer_look_up(id, IB_SIDR_SUCCESS, parameters ? private_data_of(*parameters) : Bytes());
}

Result<> IbBackend::reject(Id& id, Bytes private_data, u8 reason) const
{
    if (id.is_datagram())
        return answer_look_up(id, IB_SIDR_REJECT, private_data);
    id.trace<trace_cm_send_rej>();
    const Result<> sent =
        check(ib_send_cm_rej(transport_of(id), static_cast<ib_cm_rej_reason>(reason), nullptr, 0,
                             private_data.data(), static_cast<u8>(private_data.size())));
    return explain_size(id, sent, private_data, IB_CM_REJ_PRIVATE_DATA_SIZE);
}

Result<> IbBackend::disconnect(Id& id) const
{
    TRY(id.qp_to_error());
    id.trace<trace_cm_disconnect>();
    // Whichever the connection's state allows. Once it has ended that is neither, and no error.
    if (!ib_send_cm_dreq(transport_of(id), nullptr, 0))
        id.trace<trace_cm_sent_dreq>();
    else if (!ib_send_cm_drep(transport_of(id), nullptr, 0))
        id.trace<trace_cm_sent_drep>();
    return {};
}

Result<> IbBackend::notify(Id& id, ib_event_type event) const
{
    return check(ib_cm_notify(transport_of(id), event));
}

Result<> IbBackend::describe_qp(Id& id, ib_qp_attr& attributes, int& mask) const
{
    TRY(id.transport && !id.is_datagram()
            ? check(ib_cm_init_qp_attr(transport_of(id), &attributes, &mask))
            : describe_unconnected_qp(id, attributes, mask));
    // On the passive side ib_cm learns this only from the REP, which comes after.
    if (attributes.qp_state == IB_QPS_RTR)
        attributes.rq_psn = id.starting_psn;
    return {};
}

std::optional<u8> IbBackend::count_sends(Id& id) const
{
    return cmxx_ib_cm_count_sends(transport_of(id));
}

void IbBackend::close(Id& id) const
{
    ib_destroy_cm_id(transport_of(id));
    id.transport = nullptr;
}

} // namespace cmxx::cma
