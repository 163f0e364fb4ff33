// SPDX-License-Identifier: GPL-2.0
/// The fake devices as ib_core sees them: the MAD layer's verbs, and QPs that carry nothing.
#include "kunit/cma/fabric.hpp"

namespace cmxx::test {
namespace {

constexpr u16 administrator_lid = 1;
constexpr u64 subnet_prefix = 0xfec0ULL << 48;

struct Registered {
    ib_device device;
    FakeDevice* fake;
};

struct Handle {
    ib_ah handle;
    Frame frame;
};

constexpr auto succeed = [](auto...) { return 0; };
constexpr auto no_regions = [](auto...) { return pointer_or_error<ib_mr>(Error{EOPNOTSUPP}); };

/// Without DMA, an address is the buffer itself.
u8* buffer_of(const ib_sge& part)
{
    return reinterpret_cast<u8*>(part.addr);
}

const Frame& frame_of(ib_ah* handle)
{
    return owner_of(&Handle::handle, *handle).frame;
}

} // namespace

struct Verbs {
    using Work = FakeDevice::Work;

    static FakeDevice& of(ib_device* device)
    {
        return *owner_of(&Registered::device, *device).fake;
    }

    static int query_port(ib_device* device, u32 number, ib_port_attr* port)
    {
        port->state = IB_PORT_ACTIVE;
        port->max_mtu = port->active_mtu = IB_MTU_2048;
        port->gid_tbl_len = of(device).is_roce() ? 64 : 1;
        port->pkey_tbl_len = 1;
        port->lid = of(device).lid(number);
        port->sm_lid = administrator_lid;
        return 0;
    }

    static int get_port_immutable(ib_device* device, u32 number, ib_port_immutable* fixed)
    {
        ib_port_attr port{};
        query_port(device, number, &port);
        fixed->gid_tbl_len = port.gid_tbl_len;
        fixed->pkey_tbl_len = port.pkey_tbl_len;
        fixed->core_cap_flags = of(device).protocols_;
        fixed->max_mad_size = wire::mad_size;
        return 0;
    }

    static int query_gid(ib_device* device, u32 port, int, ib_gid* raw)
    {
        Gid gid{};
        gid.high = subnet_prefix;
        gid.low = of(device).side_ << 16 | port;
        *raw = gid.as<ib_gid>();
        return 0;
    }

    static int create_ah(ib_ah* handle, rdma_ah_init_attr* wanted, ib_udata*)
    {
        Fabric& fabric = of(handle->device).fabric_;
        if (fabric.faults.strikes(Operation::address_handle))
            return -ENOMEM;
        owner_of(&Handle::handle, *handle).frame = Frame::along(*wanted->ah_attr);
        fabric.handles.add(1);
        return 0;
    }

    static int destroy_ah(ib_ah* handle, u32)
    {
        of(handle->device).fabric_.handles.subtract(1);
        return 0;
    }

    static int create_data_qp(FakeDevice& self, ib_qp& qp)
    {
        if (self.fabric_.faults.strikes(Operation::qp_creation))
            return -ENOMEM;
        qp.qp_num = self.next_qp_number_.add(1);
        self.fabric_.qps.add(1);
        return 0;
    }

    static int modify_qp(ib_qp* qp, ib_qp_attr*, int, ib_udata*)
    {
        Faults& faults = of(qp->device).fabric_.faults;
        return qp->qp_type != IB_QPT_GSI && faults.strikes(Operation::qp_transition) ? -EIO : 0;
    }

    static int create_qp(ib_qp* qp, ib_qp_init_attr* wanted, ib_udata*)
    {
        FakeDevice& self = of(qp->device);
        if (wanted->qp_type != IB_QPT_GSI)
            return create_data_qp(self, *qp);
        const auto guard = self.fabric_.lock_.lock();
        qp->qp_num = 1;
        self.port(wanted->port_num).qp = qp;
        return 0;
    }

    static int destroy_qp(ib_qp* qp, ib_udata*)
    {
        FakeDevice& self = of(qp->device);
        if (qp->qp_type != IB_QPT_GSI) {
            self.fabric_.qps.subtract(1);
            return 0;
        }
        const auto guard = self.fabric_.lock_.lock();
        FakeDevice::Port& port = self.port(qp->port);
        port.qp = nullptr;
        for (FakeDevice::Works* works : {&port.receives, &port.completions})
            while (Work* work = works->pop_front())
                deallocate(work);
        return 0;
    }

    static int post_recv(ib_qp* qp, const ib_recv_wr* request, const ib_recv_wr**)
    {
        Work* work = allocate<Work>(GFP_ATOMIC);
        if (!work)
            return -ENOMEM;
        work->completion.wr_cqe = request->wr_cqe;
        work->buffer = buffer_of(*request->sg_list);
        FakeDevice& self = of(qp->device);
        const auto guard = self.fabric_.lock_.lock();
        self.port(qp->port).receives.push_back(*work);
        return 0;
    }

    static int post_send(ib_qp* qp, const ib_send_wr* request, const ib_send_wr**)
    {
        wire::Mad mad{};
        std::span<u8> room(reinterpret_cast<u8*>(&mad), sizeof(mad));
        for (const ib_sge& part : std::span(request->sg_list, request->num_sge))
            if (EXPECT(copy_into(room, bytes_at(buffer_of(part), part.length))))
                room = room.subspan(part.length);

        FakeDevice& self = of(qp->device);
        const Frame& frame = frame_of(reinterpret_cast<const ib_ud_wr*>(request)->ah);
        EXPECT_EQ(frame.port, qp->port);
        Faults& faults = self.fabric_.faults;
        if (faults.strikes(Fabric::operation_for(mad, Operation::post)))
            return -EIO;
        Work* work = allocate<Work>(GFP_ATOMIC);
        if (!work)
            return -ENOMEM;
        const bool fails_late = self.fabric_.next_send_fails_late.exchange(false);
        const bool fails =
            fails_late || faults.strikes(Fabric::operation_for(mad, Operation::completion));
        work->completion.wr_cqe = request->wr_cqe;
        work->completion.status = fails ? IB_WC_LOC_PROT_ERR : IB_WC_SUCCESS;

        const auto guard = self.fabric_.lock_.lock();
        if (fails_late)
            self.fabric_.carry(self, frame, mad);
        self.finish(self.port(qp->port), *work);
        if (!fails)
            self.fabric_.carry(self, frame, mad);
        return 0;
    }

    static int poll_cq(ib_cq* queue, int most, ib_wc* completions)
    {
        FakeDevice& self = of(queue->device);
        const auto guard = self.fabric_.lock_.lock();
        int count = 0;
        for (FakeDevice::Port& port : self.ports_)
            while (count < most && !port.completions.empty() && port.qp->recv_cq == queue)
                completions[count++] = Box<Work>::adopt(port.completions.pop_front())->completion;
        return count;
    }

    static void fill(ib_device_ops& ops)
    {
        ops.owner = &__this_module;
        ops.size_ib_ah = sizeof(Handle);
        ops.size_ib_cq = sizeof(ib_cq);
        ops.size_ib_pd = sizeof(ib_pd);
        ops.size_ib_qp = sizeof(ib_qp);

        ops.query_device = [](ib_device*, ib_device_attr* attributes, ib_udata*) {
            attributes->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
            return 0;
        };
        ops.query_pkey = [](ib_device*, u32, u16, u16* pkey) { return *pkey = 0xffff, 0; };
        ops.get_link_layer = [](ib_device* device, u32) {
            return of(device).is_roce() ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
        };
        ops.query_ah = [](ib_ah* handle, rdma_ah_attr* vector) {
            return vector->ib.dlid = frame_of(handle).to_lid, 0;
        };
        ops.query_port = query_port;
        ops.get_port_immutable = get_port_immutable;
        ops.query_gid = query_gid;
        ops.create_ah = create_ah;
        ops.destroy_ah = destroy_ah;
        ops.create_qp = create_qp;
        ops.modify_qp = modify_qp;
        ops.destroy_qp = destroy_qp;
        ops.post_recv = post_recv;
        ops.post_send = post_send;
        ops.poll_cq = poll_cq;

        ops.modify_port = succeed;
        ops.alloc_pd = succeed;
        ops.dealloc_pd = succeed;
        ops.create_cq = succeed;
        ops.destroy_cq = succeed;
        // Every completion is announced, asked for or not.
        ops.req_notify_cq = succeed;
        ops.get_dma_mr = no_regions;
        ops.reg_user_mr = no_regions;
        ops.dereg_mr = succeed;
    }
};

Result<> FakeDevice::allocate_device(u32 protocols)
{
    device_ = _ib_alloc_device(sizeof(Registered));
    TRY(require(device_, ENOMEM));
    owner_of(&Registered::device, *device_).fake = this;
    protocols_ = protocols;
    device_->node_type = CHANNEL_ADAPTER_NODE;
    device_->node_guid = get_random_u64();
    device_->phys_port_cnt = ports_.size();
    device_->num_comp_vectors = 1;
    Verbs::fill(device_->ops);
    return {};
}

Result<> FakeDevice::add_roce(const char* name, net& space, std::array<const char*, 2> interfaces)
{
    TRY(allocate_device(PORT_OF_BOTH_ROCES));
    for (u32 number = 1; const char* each : interfaces)
        TRY(check(ib_device_set_netdev(device_, interface(each, space).get(), number++)));
    return check(ib_register_device(device_, name, nullptr));
}

Result<> FakeDevice::add_infiniband(const char* name)
{
    TRY(allocate_device(PORT_OF_INFINIBAND));
    return check(ib_register_device(device_, name, nullptr));
}

void FakeDevice::remove()
{
    if (!device_)
        return;
    ib_unregister_device(device_);
    ib_dealloc_device(std::exchange(device_, nullptr));
}

} // namespace cmxx::test
