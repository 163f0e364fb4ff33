// SPDX-License-Identifier: GPL-2.0
/// The service records in an id's route. Older kernels have no field for them, and so no records.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx {

/// They must last as long as the id, and are set once.
void set_services(auto& route, std::span<sa_service_rec> records)
{
    if constexpr (KERNEL_HAS_IB_SERVICES) {
        route.service_recs = records.data();
        __atomic_store_n(&route.num_service_recs, records.size(), __ATOMIC_RELEASE);
    }
}

std::span<const sa_service_rec> services_of(const auto& route)
{
    if constexpr (KERNEL_HAS_IB_SERVICES) {
        if (const size_t count = __atomic_load_n(&route.num_service_recs, __ATOMIC_ACQUIRE))
            return {route.service_recs, count};
    }
    return {};
}

} // namespace cmxx
