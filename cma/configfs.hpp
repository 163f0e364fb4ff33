// SPDX-License-Identifier: GPL-2.0
/// /sys/kernel/config/rdma_cm/<device>/ports/<n>/, where a port's RoCE defaults are set.
#pragma once

#include "kernel/registration.hpp"

namespace cmxx::cma {

class Configfs {
public:
    Result<> open();

private:
    Registration<configfs_subsystem, configfs_register_subsystem, configfs_unregister_subsystem>
        subsystem_;
};

} // namespace cmxx::cma
