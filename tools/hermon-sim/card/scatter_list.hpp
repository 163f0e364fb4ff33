// SPDX-License-Identifier: GPL-2.0
/// The data segments of a WQE, as one run of bytes.
#pragma once

#include "card/protection.hpp"

namespace cmxx::sim {

/// Keys are checked on every access, so a region that goes away mid-message is noticed.
class ScatterList {
public:
    ScatterList(const Protection& protection, const Accessor& owner)
        : protection_(&protection), owner_(owner)
    {
    }

    void add(const KeyedRange& range);
    void add_inline(Bytes data);

    u64 length() const { return length_; }
    /// Refuses now what `read` would refuse later.
    void check_readable() const;
    void read(u64 offset, std::span<u8> to) const;
    void write(u64 offset, Bytes from) const;

private:
    struct Segment : KeyedRange {
        /// Then `address` counts from the start of `inline_bytes_`.
        bool is_inline;
    };

    /// Calls `visit(part of a segment, bytes before it)` over the range.
    void walk(u64 offset, u64 size, const auto& visit) const;

    const Protection* protection_;
    Accessor owner_;
    std::vector<Segment> segments_;
    std::vector<u8> inline_bytes_;
    u64 length_ = 0;
};

} // namespace cmxx::sim
