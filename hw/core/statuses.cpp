// SPDX-License-Identifier: GPL-2.0
#include "hw/core/statuses.hpp"

#include "kernel/linux.hpp"

namespace cmxx::hermon {
namespace {

using enum prm::Status;

constexpr std::pair<prm::Status, Meaning> meanings[] = {
    {internal_error, {"internal error", EIO}},
    {bad_opcode, {"not supported", EOPNOTSUPP}},
    {bad_parameter, {"bad parameter", EINVAL}},
    {bad_system_state, {"wrong state of the card", ENXIO}},
    {bad_resource, {"reserved or unallocated resource", EINVAL}},
    {resource_busy, {"resource in use", EBUSY}},
    {exceeds_limit, {"beyond the card's limits", ENOMEM}},
    {bad_resource_state, {"wrong state or owner of the resource", EINVAL}},
    {bad_index, {"index out of range", EINVAL}},
    {bad_flash, {"corrupt firmware image", EIO}},
    {icm_error, {"context memory error", ENOMEM}},
    {bad_qp_state, {"wrong state of the QP", EINVAL}},
    {bad_segment, {"bad address or size", EFAULT}},
    {region_has_windows, {"windows are bound to the region", EBUSY}},
    {bad_mad, {"bad management datagram", EINVAL}},
    {bad_size, {"too little room", ENOMEM}},
};

} // namespace

Meaning meaning_of(prm::Status status)
{
    for (const auto& [known, meaning] : meanings) {
        if (known == status)
            return meaning;
    }
    return {"unknown status", EIO};
}

} // namespace cmxx::hermon
