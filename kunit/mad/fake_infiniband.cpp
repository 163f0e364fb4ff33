// SPDX-License-Identifier: GPL-2.0
#include "kunit/mad/fabric.hpp"

namespace cmxx::test {
namespace {

constinit FakeInfiniband* only = nullptr;

constexpr auto succeed = [](auto...) { return 0; };
constexpr auto no_region = [](auto...) { return pointer_or_error<ib_mr>(Error{EOPNOTSUPP}); };

struct Handle {
    ib_ah ah;
    ib_ah_attr address;
    u8 service_level;
};

} // namespace

ib_gid FakeInfiniband::gid(int index)
{
    Gid made{};
    made.high = 0xfe80ULL << 48;
    made.low = captured::guid + index;
    return made.as<ib_gid>();
}

void FakeInfiniband::describe_port(ib_device_ops& operations)
{
    operations.query_device = [](ib_device*, ib_device_attr* attributes, auto) {
        attributes->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
        return 0;
    };
    operations.get_port_immutable = [](ib_device*, u32, ib_port_immutable* port) {
        *port = {.pkey_tbl_len = 1,
                 .gid_tbl_len = 2,
                 .core_cap_flags = BARE_INFINIBAND_PORT,
                 .max_mad_size = wire::mad_size};
        return 0;
    };
    operations.query_port = [](ib_device*, u32, ib_port_attr* port) {
        port->state = IB_PORT_ACTIVE;
        port->lid = base_lid;
        port->lmc = 2;
        port->pkey_tbl_len = 1;
        port->gid_tbl_len = 2;
        return 0;
    };
    operations.query_gid = [](ib_device*, u32, int index, ib_gid* out) {
        *out = gid(index);
        return 0;
    };
    operations.query_pkey = [](ib_device*, u32, u16, u16* pkey) {
        *pkey = 0xffff;
        return 0;
    };
    operations.modify_port = succeed;
}

void FakeInfiniband::provide_verbs(ib_device_ops& operations)
{
    operations.size_ib_ah = sizeof(Handle);
    operations.size_ib_cq = sizeof(ib_cq);
    operations.size_ib_pd = sizeof(ib_pd);
    operations.size_ib_qp = sizeof(ib_qp);
    operations.alloc_pd = operations.dealloc_pd = succeed;
    operations.create_cq = succeed;
    operations.destroy_cq = succeed;
    operations.req_notify_cq = succeed;
    operations.modify_qp = succeed;
    operations.destroy_qp = succeed;
    operations.destroy_ah = succeed;
    operations.dereg_mr = succeed;
    operations.get_dma_mr = no_region;
    operations.reg_user_mr = no_region;

    operations.create_qp = [](ib_qp* qp, auto...) {
        qp->qp_num = 1;
        only->completions_ = qp->send_cq;
        return 0;
    };
    operations.create_ah = [](ib_ah* ah, rdma_ah_init_attr* wanted, auto) {
        owner_of(&Handle::ah, *ah).address = wanted->ah_attr->ib;
        owner_of(&Handle::ah, *ah).service_level = wanted->ah_attr->sl;
        return 0;
    };
    operations.post_recv = [](ib_qp*, const ib_recv_wr* request, auto) {
        only->wire_.lock()->buffers.push(
            {request->wr_cqe, reinterpret_cast<u8*>(request->sg_list->addr)});
        return 0;
    };
    operations.post_send = [](ib_qp* qp, const ib_send_wr* request, auto) {
        only->transmit(*qp, *reinterpret_cast<const ib_ud_wr*>(request));
        qp->send_cq->comp_handler(qp->send_cq, qp->send_cq->cq_context);
        return 0;
    };
    operations.poll_cq = [](ib_cq*, int most, ib_wc* out) {
        const auto wire = only->wire_.lock();
        int count = 0;
        while (count < most && !wire->stalled && !wire->completions.empty())
            out[count++] = wire->completions.pop();
        return count;
    };
}

void FakeInfiniband::transmit(ib_qp& qp, const ib_ud_wr& request)
{
    Mad mad{};
    u32 size = 0;
    for (const ib_sge& piece : std::span(request.wr.sg_list, request.wr.num_sge)) {
        __builtin_memcpy(reinterpret_cast<u8*>(&mad) + size, reinterpret_cast<u8*>(piece.addr),
                         piece.length);
        size += piece.length;
    }
    const Handle& handle = owner_of(&Handle::ah, *request.ah);
    const auto wire = wire_.lock();
    Sent& latest = wire->latest[index_of(mad.attribute())];
    latest = {mad, handle.address.dlid, latest.count + 1};
    ib_wc completion{};
    completion.qp = &qp;
    completion.wr_cqe = request.wr.wr_cqe;
    wire->completions.push(completion);

    if (u32& losses = wire->losses[index_of(mad.attribute())]) {
        --losses;
        return;
    }
    if (wire->buffers.empty())
        return;
    const auto [entry, buffer] = wire->buffers.pop();
    __builtin_memcpy(buffer + sizeof(ib_grh), &mad, size);
    completion.wr_cqe = entry;
    completion.opcode = IB_WC_RECV;
    completion.byte_len = sizeof(ib_grh) + size;
    completion.src_qp = 1;
    completion.slid = base_lid | handle.address.src_path_bits;
    completion.dlid_path_bits = handle.address.dlid - base_lid;
    completion.sl = handle.service_level;
    wire->completions.push(completion);
}

void FakeInfiniband::stall(bool stalled)
{
    wire_.lock()->stalled = stalled;
    completions_->comp_handler(completions_, completions_->cq_context);
}

Result<> FakeInfiniband::open()
{
    only = this;
    ib_device* made = _ib_alloc_device(sizeof(ib_device));
    TRY(require(made, ENOMEM));
    Undo deallocate([&] { ib_dealloc_device(made); });
    made->node_type = CHANNEL_ADAPTER_NODE;
    made->node_guid = network_order(captured::guid);
    made->phys_port_cnt = 1;
    made->num_comp_vectors = 1;
    describe_port(made->ops);
    provide_verbs(made->ops);
    TRY(check(ib_register_device(made, "fakeib", nullptr)));
    deallocate.dismiss();
    device = made;

    path.rec_type = SA_PATH_REC_TYPE_IB;
    path.sgid = path.dgid = gid(0);
    path.ib.slid = network_order(base_lid);
    path.ib.dlid = network_order<u16>(base_lid + 1);
    path.pkey = 0xffff;
    path.mtu = IB_MTU_2048;
    path.packet_life_time = 10;
    return {};
}

void FakeInfiniband::remove()
{
    if (!device)
        return;
    ib_unregister_device(device);
    ib_dealloc_device(std::exchange(device, nullptr));
}

} // namespace cmxx::test
