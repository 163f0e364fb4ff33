// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/memory.hpp"
#include "transfer/protocol.hpp"
#include "transfer/verbs.hpp"

namespace cmxx::transfer {

class GpuMemory;

/// What the peer may do to a side's ring.
unsigned remote_rights(Role role);

/// The registered memory through which all data passes: the only memory that a peer can reach.
class Ring {
public:
    /// It is in host memory unless there is a GPU's.
    Ring(ibv_pd* domain, Role role, GpuMemory* gpu);

    [[nodiscard]] Memory& memory() const { return *memory_; }
    [[nodiscard]] Window window() const { return {address_, region_->rkey}; }
    [[nodiscard]] ibv_sge part(std::size_t offset, std::uint32_t length) const
    {
        return {address_ + offset, length, region_->lkey};
    }

private:
    void register_host(ibv_pd* domain, std::span<char> bytes, unsigned access);
    void register_gpu(ibv_pd* domain, GpuMemory& gpu, unsigned access);

    std::unique_ptr<Memory> host_;
    Memory* memory_ = nullptr;
    std::uint64_t address_ = 0;
    Region region_;
};

} // namespace cmxx::transfer
