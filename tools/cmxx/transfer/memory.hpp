// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <span>
#include <string_view>

namespace cmxx::transfer {

/// The ring's bytes, as the CPU reaches them. A view lasts until the next call.
class Memory {
public:
    virtual ~Memory() = default;

    /// Where to put bytes that are meant for this offset.
    virtual std::span<char> draft(std::size_t offset, std::size_t length) = 0;
    /// Brings the start of the draft within the RDMA device's reach.
    virtual void publish(std::size_t offset, std::size_t length) = 0;
    /// What the RDMA device has put there.
    virtual std::string_view fetch(std::size_t offset, std::size_t length) = 0;
};

} // namespace cmxx::transfer
