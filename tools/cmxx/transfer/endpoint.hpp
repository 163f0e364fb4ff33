// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/lane.hpp"

#include <vector>

namespace cmxx::transfer {

/// All that a transfer holds on its RDMA device, except the queue pairs, which must go first.
class Endpoint {
public:
    Endpoint(ibv_context* device, Role role, unsigned connections, GpuMemory* gpu);

    [[nodiscard]] ibv_qp_init_attr queue_pair_attributes() const;
    /// The queue pair must be able to take receives.
    void add_lane(ibv_qp* queue_pair);

    bool next_completion(ibv_wc& completion);
    /// Becomes readable when a completion arrives, and stays so until rearm().
    [[nodiscard]] int wakeup_file() const { return wakeups_->fd; }
    void rearm();

    [[nodiscard]] ibv_context* device() const { return domain_->context; }
    [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
    [[nodiscard]] const Ring& ring() const { return ring_; }
    [[nodiscard]] std::size_t chunk_size() const { return chunk_size_; }
    [[nodiscard]] std::vector<Lane>& lanes() { return lanes_; }

private:
    void arm();

    Role role_;
    std::size_t chunk_size_;
    Owned<ibv_pd, ibv_dealloc_pd> domain_;
    Owned<ibv_comp_channel, ibv_destroy_comp_channel> wakeups_;
    CompletionQueue completions_;
    Ring ring_;
    std::vector<Lane> lanes_;
};

} // namespace cmxx::transfer
