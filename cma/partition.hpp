// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kernel/linux.hpp"

namespace cmxx::cma {

inline constexpr u16 default_pkey = 0xffff;

/// For an id that has a device. RoCE has only the default partition.
inline u16 pkey_of(rdma_cm_id& id)
{
    return rdma_protocol_roce(id.device, id.port_num) ? default_pkey
                                                      : ib_addr_get_pkey(&id.route.addr.dev_addr);
}

} // namespace cmxx::cma
