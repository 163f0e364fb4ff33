// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/options.hpp"
#include "transfer/verbs.hpp"

#include <vector>

namespace cmxx::transfer {

/// An active port of an open RDMA device, and the GID to use on it.
struct Port {
    Owned<ibv_context, ibv_close_device> device;
    std::uint8_t number = 0;
    ibv_port_attr attributes = {};
    unsigned gid_index = 0;
    ibv_gid gid = {};

    [[nodiscard]] std::string device_name() const { return device->device->name; }
    [[nodiscard]] bool is_infiniband() const
    {
        return attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
    }
};

/// Those that --device and --gid-index allow, iWARP's last. There is at least one.
std::vector<Port> usable_ports(const Options& options);

} // namespace cmxx::transfer
