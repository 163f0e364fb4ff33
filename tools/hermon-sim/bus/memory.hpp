// SPDX-License-Identifier: GPL-2.0
/// The guest's RAM as a bus master sees it.
#pragma once

#include "base/types.hpp"

#include <optional>
#include <vector>

namespace cmxx::sim {

/// The guest runs meanwhile. It sees whole calls in order, but the bytes of one call in any
/// order, so an ownership bit needs a write of its own, and a read of its own.
class GuestMemory : Pinned {
public:
    struct Region {
        u64 address;
        std::span<u8> bytes;
    };

    void set_regions(std::vector<Region> regions) { regions_ = std::move(regions); }

    /// Whether every byte of the range is RAM. If not, `read` and `write` fail and copy nothing.
    bool contains(u64 address, u64 size) const;
    [[nodiscard]] bool read(u64 address, std::span<u8> to) const;
    [[nodiscard]] bool write(u64 address, Bytes from);

    template <class T> std::optional<T> load(u64 address) const
    {
        std::array<u8, sizeof(T)> bytes;
        if (!read(address, bytes))
            return {};
        return std::bit_cast<T>(bytes);
    }

    template <class T> [[nodiscard]] bool store(u64 address, const T& value)
    {
        return write(address, bytes_at(&value, sizeof value));
    }

private:
    /// The longest start of the range that lies in one region.
    std::span<u8> piece(u64 address, u64 size) const;

    std::vector<Region> regions_;
};

} // namespace cmxx::sim
