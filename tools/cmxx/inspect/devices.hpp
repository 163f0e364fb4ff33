// SPDX-License-Identifier: GPL-2.0
// The RDMA devices that this process can see, and the interfaces and addresses that they serve.
#pragma once

#include "abi/inspection.hpp"

#include <string>
#include <vector>

namespace cmxx::inspect {

struct Interface {
    std::string name;
    bool is_up;
    unsigned mtu;
    /// With their prefix lengths. Link-local ones are left out.
    std::vector<std::string> addresses;
};

struct Port {
    /// IBA 14.2.5.6.
    enum class State { unknown, down, initializing, armed, active, active_deferred };

    unsigned number;
    abi::Transport transport;
    State state;
    /// Its own, and then the VLANs, bonds and partitions on top of that.
    std::vector<Interface> interfaces;
};

struct Device {
    std::string name;
    /// Such as /dev/infiniband/uverbs0. Empty without the ib_uverbs module.
    std::string verbs_node;
    /// libibverbs lists it.
    bool has_provider;
    std::vector<Port> ports;
};

std::vector<Device> survey_devices();

} // namespace cmxx::inspect
