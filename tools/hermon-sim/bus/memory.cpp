// SPDX-License-Identifier: GPL-2.0
#include "bus/memory.hpp"

#include <atomic>
#include <cstring>

namespace cmxx::sim {

std::span<u8> GuestMemory::piece(u64 address, u64 size) const
{
    for (const Region& region : regions_) {
        const u64 offset = address - region.address;
        if (address >= region.address && offset < region.bytes.size())
            return region.bytes.subspan(offset, min(size, region.bytes.size() - offset));
    }
    return {};
}

bool GuestMemory::contains(u64 address, u64 size) const
{
    for (u64 done = 0; done < size;) {
        const size_t found = piece(address + done, size - done).size();
        if (!found)
            return false;
        done += found;
    }
    return true;
}

bool GuestMemory::read(u64 address, std::span<u8> to) const
{
    if (!contains(address, to.size()))
        return false;
    for (size_t done = 0; done < to.size();) {
        const auto from = piece(address + done, to.size() - done);
        std::memcpy(&to[done], from.data(), from.size());
        done += from.size();
    }
    std::atomic_thread_fence(std::memory_order_acquire);
    return true;
}

bool GuestMemory::write(u64 address, Bytes from)
{
    if (!contains(address, from.size()))
        return false;
    for (size_t done = 0; done < from.size();) {
        const auto to = piece(address + done, from.size() - done);
        std::memcpy(to.data(), &from[done], to.size());
        done += to.size();
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return true;
}

} // namespace cmxx::sim
