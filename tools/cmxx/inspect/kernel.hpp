// SPDX-License-Identifier: GPL-2.0
// The records that rdma_cm offers.
#pragma once

#include "abi/inspection.hpp"

#include <cstring>
#include <deque>
#include <functional>

namespace cmxx::inspect {

/// Fails, with the remedy, unless our rdma_cm is loaded.
void dump(abi::Command command, const std::function<void(Bytes)>& take);

/// Those that are `wanted`. The kernel's records may be longer or shorter than ours.
template <typename Record> std::deque<Record> records(abi::Command command, const auto& wanted)
{
    std::deque<Record> kept;
    dump(command, [&](Bytes bytes) {
        Record record = {};
        std::memcpy(&record, bytes.data(), min(bytes.size(), sizeof(record)));
        if (wanted(record))
            kept.push_back(record);
    });
    return kept;
}

} // namespace cmxx::inspect
