// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "rdma/id.hpp"

#include <map>

namespace cmxx::rdma {

/// What a program's connections share on each device. It must outlive their ids.
/// While it exists librdmacm keeps its protection domains, which otherwise go with the last id.
class Devices {
public:
    Devices();

    /// Gives the id the smallest useful queue pair.
    void create_qp(Id& id);

private:
    ibv_cq* completion_queue(ibv_context* device);

    Owned<ibv_context*, rdma_free_devices> open_;
    std::map<ibv_context*, Owned<ibv_cq, ibv_destroy_cq>> completion_queues_;
};

/// Parses the address. Without one, finds the first of this host's that has an RDMA device.
Address local_address(const std::string& host);

} // namespace cmxx::rdma
