// SPDX-License-Identifier: GPL-2.0
#include "tests/verbs/fixture.hpp"

#include <endian.h>
#include <poll.h>

#include <cstring>

namespace cmxx::verbs {
namespace {

ibv_context* open_device(std::string_view name)
{
    const Owned<ibv_device*, ibv_free_device_list> list(
        check(ibv_get_device_list(nullptr), "list the devices"));
    for (ibv_device** device = list.get(); *device; ++device) {
        if (name == ibv_get_device_name(*device))
            return check(ibv_open_device(*device), "open the device");
    }
    fail("there is no device {}", name);
}

std::vector<ibv_sge> segments_of(const Slices& slices)
{
    std::vector<ibv_sge> segments;
    for (const Slice& slice : slices) {
        // To this card, a segment of no bytes is one of 2 GiB.
        if (slice.length)
            segments.push_back({slice.address, slice.length, slice.lkey});
    }
    return segments;
}

void post_receive_to(auto* queue, auto post, ReceiveIds& ids, const Slices& buffers)
{
    std::vector<ibv_sge> segments = segments_of(buffers);
    ibv_recv_wr request{
        .wr_id = ids.posted++, .sg_list = segments.data(), .num_sge = int(segments.size())};
    ibv_recv_wr* refused = nullptr;
    succeed(post(queue, &request, &refused), "post a receive");
}

ibv_wc_opcode completion_of(ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_WC_FETCH_ADD;
    case IBV_WR_BIND_MW:
        return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV:
        return IBV_WC_LOCAL_INV;
    default:
        return IBV_WC_SEND;
    }
}

ibv_cq* create_cq(Device& device, int entries, ibv_comp_channel* channel)
{
    return check(ibv_create_cq(device.context(), entries, nullptr, channel, 0), "create a CQ");
}

} // namespace

Device::Device(const char* name) : context_(open_device(name)), domain_(new_domain()) {}

Domain Device::new_domain() const
{
    return Domain(check(ibv_alloc_pd(context()), "allocate a PD"));
}

ibv_port_attr Device::port(uint8_t number) const
{
    ibv_port_attr attributes{};
    succeed(ibv_query_port(context(), number, &attributes), "query a port");
    return attributes;
}

ibv_gid Device::gid(uint8_t port) const
{
    ibv_gid gid{};
    check(ibv_query_gid(context(), port, 0, &gid), "query a GID");
    return gid;
}

ibv_ah_attr Device::route(uint8_t from_port, uint8_t to_port, bool global) const
{
    ibv_ah_attr route{.dlid = port(to_port).lid, .is_global = global, .port_num = from_port};
    if (global)
        route.grh = {.dgid = gid(to_port), .hop_limit = 1};
    return route;
}

void Device::expect_event(ibv_event_type type, const void* queue) const
{
    ibv_async_event event{};
    await(ibv_event_type_str(type), [&] {
        if (!is_readable(context_->async_fd))
            return false;
        check(ibv_get_async_event(context(), &event), "read an event");
        ibv_ack_async_event(&event);
        return event.event_type < IBV_EVENT_PORT_ACTIVE || event.event_type == IBV_EVENT_SRQ_ERR ||
               event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED ||
               event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED;
    });
    if (event.event_type != type)
        fail("the event is '{}', not '{}'", ibv_event_type_str(event.event_type),
             ibv_event_type_str(type));
    expect(event.element.qp == queue, "the event to name its queue");
}

bool is_readable(int descriptor)
{
    pollfd wanted{descriptor, POLLIN};
    return poll(&wanted, 1, 0) == 1;
}

Slice Slice::part(uint32_t offset, uint32_t size) const
{
    return {data + offset, address + offset, size, lkey, rkey};
}

void Slice::fill() const
{
    static uint64_t state = 1;
    for (uint32_t done = 0; done < length; done += sizeof state) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const uint64_t bytes = (state ^ state >> 32) | 0x0101010101010101;
        std::memcpy(data + done, &bytes, std::min<size_t>(length - done, sizeof bytes));
    }
}

void Slice::clear() const
{
    std::memset(data, 0, length);
}

bool Slice::equals(const Slice& other) const
{
    return length == other.length && std::memcmp(data, other.data, length) == 0;
}

void Slice::expect_copy_of(const Slice& original) const
{
    if (!equals(original))
        fail("{} bytes differ from their original", length);
}

void Slice::expect_only(const Slice& original) const
{
    first(original.length).expect_copy_of(original);
    from(original.length).expect_blank();
}

void Slice::expect_blank() const
{
    expect(!length || (!data[0] && from(1).equals(first(length - 1))), "memory to be untouched");
}

Memory::Memory(ibv_pd* domain, uint32_t size, unsigned rights)
    : Slice{}, bytes_(check(aligned_alloc(page_size, size), "allocate memory")),
      region_(check(ibv_reg_mr(domain, bytes_.get(), size, rights), "register memory"))
{
    data = static_cast<uint8_t*>(bytes_.get());
    address = reinterpret_cast<uint64_t>(data);
    length = size;
    lkey = region_->lkey;
    rkey = region_->rkey;
    clear();
}

SharedQueue::SharedQueue(Device& device, uint32_t depth)
{
    ibv_srq_init_attr wanted{.attr = {.max_wr = depth, .max_sge = 2}};
    handle.reset(check(ibv_create_srq(device.domain(), &wanted), "create an SRQ"));
}

void SharedQueue::post(const Slices& buffers)
{
    post_receive_to(handle.get(), ibv_post_srq_recv, ids, buffers);
}

QueuePair::QueuePair(Device& device, const Shape& shape)
    : shape(shape), device_(device), send_cq_(create_cq(device, shape.completions, nullptr)),
      receive_cq_(create_cq(device, shape.completions, shape.channel))
{
    ibv_qp_init_attr wanted{
        .send_cq = send_cq(),
        .recv_cq = receive_cq(),
        .srq = shape.shared ? shape.shared->handle.get() : nullptr,
        .cap = {shape.depth, shape.depth, shape.segments, shape.segments, shape.inline_bytes},
        .qp_type = shape.type};
    qp_.reset(check(ibv_create_qp(device.domain(), &wanted), "create a QP"));
}

void QueuePair::connect(const QueuePair& peer)
{
    const auto by_type = [this](int datagram, int connected, int reliable) {
        if (shape.type == IBV_QPT_UD)
            return datagram;
        return connected | (shape.type == IBV_QPT_RC ? reliable : 0);
    };
    const ibv_qp_attr attributes{.path_mtu = shape.mtu,
                                 .qkey = usual_q_key,
                                 .rq_psn = peer.first_psn(),
                                 .sq_psn = first_psn(),
                                 .dest_qp_num = peer.number(),
                                 .qp_access_flags = shape.rights,
                                 .ah_attr =
                                     device_.route(shape.port, peer.shape.port, shape.global),
                                 .pkey_index = shape.p_key_index,
                                 .max_rd_atomic = shape.reads,
                                 .max_dest_rd_atomic = shape.reads,
                                 .min_rnr_timer = 14,
                                 .port_num = shape.port,
                                 .timeout = 12,
                                 .retry_cnt = shape.retries,
                                 .rnr_retry = shape.rnr_retries};
    const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                             by_type(IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0),
                         by_type(0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                                 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
                         IBV_QP_SQ_PSN | by_type(0, 0,
                                                 IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                                     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)};
    for (int state = IBV_QPS_INIT; state <= shape.state; ++state)
        move_to(ibv_qp_state(state), attributes, masks[state - IBV_QPS_INIT]);

    if (shape.type == IBV_QPT_UD) {
        address_to(attributes.ah_attr);
        destination.qpn = peer.number();
    }
}

void QueuePair::address_to(ibv_ah_attr route, ibv_pd* domain)
{
    destination.address.reset(
        check(ibv_create_ah(domain ? domain : device_.domain(), &route), "create an AH"));
}

void QueuePair::move_to(ibv_qp_state state, ibv_qp_attr attributes, int mask)
{
    attributes.qp_state = state;
    succeed(ibv_modify_qp(handle(), &attributes, mask | IBV_QP_STATE), "modify a QP");
}

ibv_qp_attr QueuePair::query() const
{
    ibv_qp_attr attributes{};
    ibv_qp_init_attr creation{};
    succeed(ibv_query_qp(handle(), &attributes, (IBV_QP_DEST_QPN << 1) - 1, &creation),
            "query a QP");
    return attributes;
}

void QueuePair::expect_state(ibv_qp_state state) const
{
    expect_equal(query().qp_state, state, "the QP's state");
}

void QueuePair::post(const Work& work)
{
    std::vector<ibv_sge> segments = segments_of(work.local);
    ibv_send_wr request{.wr_id = sends_++,
                        .sg_list = segments.data(),
                        .num_sge = int(segments.size()),
                        .opcode = work.opcode,
                        .send_flags = work.flags | (work.signalled ? IBV_SEND_SIGNALED : 0)};
    if (work.key)
        request.invalidate_rkey = work.key;
    else
        request.imm_data = htobe32(work.immediate);
    request.bind_mw = {work.window, work.key, work.binding};

    if (shape.type == IBV_QPT_UD)
        request.wr.ud = {destination.address.get(), destination.qpn, destination.q_key};
    else if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        request.wr.atomic = {work.remote.address, work.compare_or_add, work.swap, work.remote.rkey};
    else
        request.wr.rdma = {work.remote.address, work.remote.rkey};

    if (work.window && work.window->type == IBV_MW_TYPE_1) {
        ibv_mw_bind bind{request.wr_id, request.send_flags, work.binding};
        succeed(ibv_bind_mw(handle(), work.window, &bind), "bind a window");
    } else {
        ibv_send_wr* refused = nullptr;
        succeed(ibv_post_send(handle(), &request, &refused), "post a request");
    }
    if (work.signalled)
        pending_.push_back({request.wr_id, work.opcode});
}

void QueuePair::post_receive(const Slices& buffers)
{
    if (shape.shared)
        shape.shared->post(buffers);
    else
        post_receive_to(handle(), ibv_post_recv, receive_ids_, buffers);
}

ibv_wc QueuePair::next_completion(ibv_cq* queue, uint64_t id, ibv_wc_status status) const
{
    ibv_wc completion{};
    await(queue == send_cq() ? "a request to complete" : "a receive to complete", [&] {
        const int found = ibv_poll_cq(queue, 1, &completion);
        expect(found >= 0, "a completion that the library understands");
        return found == 1;
    });
    if (completion.status != status)
        fail("{} {} ended with '{}', not '{}'", queue == send_cq() ? "request" : "receive", id,
             ibv_wc_status_str(completion.status), ibv_wc_status_str(status));
    expect_equal(completion.wr_id, id, "the completion's id");
    expect_equal(completion.qp_num, number(), "the completion's QP");
    return completion;
}

ibv_wc QueuePair::sent(ibv_wc_status status)
{
    const Pending oldest = pending_.at(0);
    pending_.erase(pending_.begin());
    const ibv_wc completion = next_completion(send_cq(), oldest.id, status);
    if (status == IBV_WC_SUCCESS)
        expect_equal(completion.opcode, completion_of(oldest.opcode), "the request's opcode");
    return completion;
}

ibv_wc QueuePair::run(const Work& work, ibv_wc_status status)
{
    post(work);
    return sent(status);
}

ibv_wc QueuePair::next_receive(ibv_wc_status status)
{
    ReceiveIds& ids = shape.shared ? shape.shared->ids : receive_ids_;
    return next_completion(receive_cq(), ids.completed++, status);
}

ibv_wc QueuePair::received(uint32_t length, ibv_wc_opcode opcode)
{
    const ibv_wc completion = next_receive(IBV_WC_SUCCESS);
    expect_equal(completion.opcode, opcode, "the receive's opcode");
    expect_equal(completion.byte_len, length, "the length received");
    return completion;
}

void QueuePair::receive_failed(ibv_wc_status status)
{
    next_receive(status);
}

void QueuePair::expect_no_completion() const
{
    ibv_wc completion{};
    for (ibv_cq* queue : {send_cq(), receive_cq()})
        expect(ibv_poll_cq(queue, 1, &completion) == 0, "no further completion");
}

Pair::Pair(Device& device, const Shape& near_shape, const Shape& far_shape)
    : source(device.domain(), memory_size), target(device.domain(), memory_size),
      near(device, near_shape), far(device, far_shape)
{
    source.fill();
    near.connect(far);
    far.connect(near);
}

ibv_wc Pair::exchange(uint32_t length, unsigned flags)
{
    const Slice message = source.first(length);
    message.fill();
    far.post_receive({target});
    near.run({.local = {message}, .flags = flags});
    return expect_arrival(message);
}

ibv_wc Pair::expect_arrival(const Slice& message)
{
    const uint32_t header = far.shape.type == IBV_QPT_UD ? grh_size : 0;
    const ibv_wc completion = far.received(header + message.length);
    target.from(header).expect_only(message);
    target.part(header, message.length).clear();
    return completion;
}

void Pair::expect_refusal(const Work& work, ibv_wc_status status)
{
    near.run(work, status);
    far.expect_event(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
                                                     : IBV_EVENT_QP_REQ_ERR);
    near.expect_state(IBV_QPS_ERR);
    far.expect_state(IBV_QPS_ERR);
    target.expect_blank();
}

void Pair::expect_local_error(const Work& work, ibv_wc_status status)
{
    near.run(work, status);
    near.expect_state(near.shape.type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
    far.expect_state(IBV_QPS_RTS);
    target.expect_blank();
}

Window::Window(ibv_pd* domain, ibv_mw_type type)
    : handle_(check(ibv_alloc_mw(domain, type), "allocate a window")), key_(handle_->rkey)
{
}

Work Window::binding(const Memory& memory, const Slice& part, unsigned rights)
{
    key_ = ibv_inc_rkey(key_);
    return {.opcode = IBV_WR_BIND_MW,
            .key = key_,
            .window = handle_.get(),
            .binding = {memory.region(), part.address, part.length, rights}};
}

Slice Window::bind(QueuePair& through, const Memory& memory, const Slice& part, unsigned rights)
{
    through.run(binding(memory, part, rights));
    Slice view = part.with_key(key_);
    if (rights & IBV_ACCESS_ZERO_BASED)
        view.address = 0;
    return view;
}

} // namespace cmxx::verbs
