// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "error.hpp"
#include "owned.hpp"

#include <infiniband/verbs.h>

namespace cmxx::transfer {

using Region = Owned<ibv_mr, ibv_dereg_mr>;
using QueuePair = Owned<ibv_qp, ibv_destroy_qp>;
using CompletionQueue = Owned<ibv_cq, ibv_destroy_cq>;

/// For calls that return an errno, or else -1 and set it.
inline void check_verb(int error, const char* action)
{
    if (error != 0)
        throw std::system_error(error > 0 ? error : errno, std::generic_category(), action);
}

inline Region register_memory(ibv_pd* domain, void* memory, std::size_t size, unsigned access)
{
    ibv_mr* region = ibv_reg_mr(domain, memory, size, access);
    if (!region && (errno == ENOMEM || errno == EPERM))
        fail("cannot lock the buffers in memory: 'ulimit -l' must allow 5120 KiB");
    return Region(check(region, "cannot register memory"));
}

inline CompletionQueue create_completion_queue(ibv_context* device, int size,
                                               ibv_comp_channel* channel = nullptr)
{
    return CompletionQueue(check(ibv_create_cq(device, size, nullptr, channel, 0),
                                 "cannot create a completion queue"));
}

/// Takes the next completion, if there is one.
inline bool next_completion(ibv_cq* queue, ibv_wc& completion)
{
    const int count = ibv_poll_cq(queue, 1, &completion);
    if (count < 0)
        fail("the RDMA device's completion queue has failed");
    return count > 0;
}

inline void post_receive(ibv_qp* queue_pair, std::uint64_t id, ibv_sge* parts, int count)
{
    ibv_recv_wr request = {.wr_id = id, .next = nullptr, .sg_list = parts, .num_sge = count};
    ibv_recv_wr* refused = nullptr;
    check_verb(ibv_post_recv(queue_pair, &request, &refused), "cannot post a receive");
}

inline void post_send(ibv_qp* queue_pair, ibv_send_wr& first)
{
    for (ibv_send_wr* request = &first; request; request = request->next)
        request->send_flags = IBV_SEND_SIGNALED;
    ibv_send_wr* refused = nullptr;
    check_verb(ibv_post_send(queue_pair, &first, &refused), "cannot post a request");
}

template <typename Buffer> ibv_sge part_of(const Region& region, const Buffer& buffer)
{
    return {reinterpret_cast<std::uintptr_t>(&buffer), sizeof(buffer), region->lkey};
}

inline bool is_iwarp(const ibv_context* device)
{
    return device->device->transport_type == IBV_TRANSPORT_IWARP;
}

} // namespace cmxx::transfer
