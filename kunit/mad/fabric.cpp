// SPDX-License-Identifier: GPL-2.0
#include "kunit/mad/fabric.hpp"

#include "kunit/counter.hpp"

namespace cmxx::test {
namespace {

/// Software devices take kernel addresses, but not the stack's.
struct RawSend {
    Mad mad;
    ib_cqe entry{};
    Completion done{};
};

} // namespace

u32 Fabric::counter(const char* name) const
{
    return port_counter(*device, name);
}

/// A second agent lends its QP. ib_core's own sends are always whole.
Result<> Fabric::inject(const Mad& mad, size_t size)
{
    const auto send = TRY(Box<RawSend>::make(GFP_KERNEL));
    send->mad = mad;
    send->entry.done = [](ib_cq*, ib_wc* completion) {
        owner_of(&RawSend::entry, *completion->wr_cqe).done.signal();
    };
    ib_mad_agent* agent = TRY(check(ib_register_mad_agent(
        device, 1, IB_QPT_GSI, nullptr, 0, [](auto...) {}, nullptr, nullptr, 0)));
    const Undo unregister([&] { ib_unregister_mad_agent(agent); });
    AddressVector vector;
    TRY(check(ib_init_ah_attr_from_path(device, 1, &path, &vector, source.get())));
    ib_ah* handle = TRY(check(rdma_create_ah(agent->qp->pd, &vector, 0)));
    const Undo destroy([&] { rdma_destroy_ah_user(handle, 0, nullptr); });

    ib_sge piece{reinterpret_cast<u64>(&send->mad), static_cast<u32>(size),
                 agent->qp->pd->local_dma_lkey};
    ib_ud_wr request{};
    request.wr.wr_cqe = &send->entry;
    request.wr.sg_list = &piece;
    request.wr.num_sge = 1;
    request.wr.opcode = IB_WR_SEND;
    request.wr.send_flags = IB_SEND_SIGNALED;
    request.ah = handle;
    request.remote_qpn = 1;
    request.remote_qkey = MANAGEMENT_QKEY;
    request.port_num = 1;
    const ib_send_wr* refused = nullptr;
    TRY(check(device->ops.post_send(agent->qp, &request.wr, &refused)));
    send->done.wait();
    return {};
}

Result<> Rxe::open()
{
    TRY(require(!run_in_shell("ip link add madtest address 02:11:22:33:44:55 up type dummy\n"
                              "ip address add 192.0.2.1/24 dev madtest\n"
                              "ip address add 192.0.2.2/24 dev madtest\n"
                              "rdma link add madtest type rxe netdev madtest"),
                ENODEV));
    const auto interface = Ref<net_device>::adopt(dev_get_by_name(&init_net, "madtest"));
    device = ib_device_get_by_netdev(interface.get(), RDMA_DRIVER_UNKNOWN);
    TRY(require(device, ENODEV));

    path.rec_type = SA_PATH_REC_TYPE_ROCE_V2;
    path.sgid = Gid::of_ipv4(0xc0000201).as<ib_gid>();
    path.dgid = Gid::of_ipv4(0xc0000202).as<ib_gid>();
    path.flow_label = network_order(0xabcdeU);
    path.hop_limit = 64;
    path.traffic_class = 0x68;
    path.pkey = 0xffff;
    path.sl = 5;
    path.mtu = IB_MTU_1024;
    path.rate = IB_RATE_40_GBPS;
    path.packet_life_time = 13;
    __builtin_memcpy(path.roce.dmac, interface->dev_addr, ETH_ALEN);
    source = TRY(
        adopt(rdma_find_gid_by_port(device, &path.sgid, IB_GID_TYPE_ROCE_UDP_ENCAP, 1, nullptr)));
    return {};
}

Rxe::~Rxe()
{
    source = {};
    if (device)
        ib_device_put(device);
    EXPECT_EQ(run_in_shell("rdma link delete madtest; ip link delete madtest"), 0);
}

} // namespace cmxx::test
