// SPDX-License-Identifier: GPL-2.0
#include "rdma/devices.hpp"

#include "error.hpp"

namespace cmxx::rdma {

Devices::Devices() : open_(check(rdma_get_devices(nullptr), "cannot open the RDMA devices")) {}

void Devices::create_qp(Id& id)
{
    ibv_qp_init_attr attributes = {};
    attributes.qp_type = id.raw()->qp_type;
    attributes.send_cq = attributes.recv_cq = completion_queue(id.raw()->verbs);
    attributes.cap.max_send_wr = attributes.cap.max_recv_wr = 1;
    attributes.cap.max_send_sge = attributes.cap.max_recv_sge = 1;
    check(rdma_create_qp(id.raw(), nullptr, &attributes), "cannot create a queue pair");
}

ibv_cq* Devices::completion_queue(ibv_context* device)
{
    auto& queue = completion_queues_[device];
    if (!queue) {
        queue.reset(check(ibv_create_cq(device, 1, nullptr, nullptr, 0),
                          "cannot create a completion queue"));
    }
    return queue.get();
}

Address local_address(const std::string& host)
{
    if (!host.empty())
        return Address::parse(host);

    Channel channel;
    for (const Address& address : Address::of_this_host()) {
        const Id id(channel, RDMA_PS_TCP);
        if (rdma_bind_addr(id.raw(), address.raw()) == 0 && id.raw()->verbs)
            return address;
    }
    fail("none of this host's IP addresses belongs to an RDMA device; see 'rdma link'");
}

} // namespace cmxx::rdma
