// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>

namespace cmxx::ucm {

/// The numbers that /dev/infiniband/rdma_cm knows its commands by.
enum class Command : uint32_t {
    create_id,
    destroy_id,
    bind_ip,
    resolve_ip,
    resolve_route,
    query_route,
    connect,
    listen,
    accept,
    reject,
    disconnect,
    init_qp_attr,
    get_event,
    get_option,
    set_option,
    notify,
    join_ip_mcast,
    leave_mcast,
    migrate_id,
    query,
    bind,
    resolve_addr,
    join_mcast,
    unknown,
};

} // namespace cmxx::ucm
