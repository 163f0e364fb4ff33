// SPDX-License-Identifier: GPL-2.0
#include "transfer/endpoint.hpp"

namespace cmxx::transfer {

Endpoint::Endpoint(ibv_context* device, Role role, unsigned connections, GpuMemory* gpu)
    : role_(role), chunk_size_(transfer::chunk_size(connections)),
      domain_(check(ibv_alloc_pd(device), "cannot allocate a protection domain")),
      wakeups_(check(ibv_create_comp_channel(device), "cannot create a completion channel")),
      completions_(create_completion_queue(
          device, connections * (Lane::send_queue_size + slots_per_connection), wakeups_.get())),
      ring_(domain_.get(), role, gpu)
{
    arm();
}

ibv_qp_init_attr Endpoint::queue_pair_attributes() const
{
    ibv_qp_init_attr attributes = {};
    attributes.qp_type = IBV_QPT_RC;
    attributes.send_cq = attributes.recv_cq = completions_.get();
    attributes.cap.max_send_wr = Lane::send_queue_size;
    attributes.cap.max_recv_wr = slots_per_connection;
    attributes.cap.max_send_sge = attributes.cap.max_recv_sge = 2;
    return attributes;
}

void Endpoint::add_lane(ibv_qp* queue_pair)
{
    lanes_.emplace_back(lanes_.size(), queue_pair, ring_, chunk_size_, role_);
}

bool Endpoint::next_completion(ibv_wc& completion)
{
    return transfer::next_completion(completions_.get(), completion);
}

void Endpoint::rearm()
{
    ibv_cq* queue = nullptr;
    void* context = nullptr;
    check(ibv_get_cq_event(wakeups_.get(), &queue, &context), "the RDMA device has gone");
    ibv_ack_cq_events(queue, 1);
    arm();
}

void Endpoint::arm()
{
    check_verb(ibv_req_notify_cq(completions_.get(), 0), "cannot wait for the RDMA device");
}

} // namespace cmxx::transfer
