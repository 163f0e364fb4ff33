// SPDX-License-Identifier: GPL-2.0
#include "card/scatter_list.hpp"

#include <algorithm>

namespace cmxx::sim {

void ScatterList::add(const KeyedRange& range)
{
    segments_.push_back({range, false});
    length_ += range.length;
}

void ScatterList::add_inline(Bytes data)
{
    segments_.push_back({{0, inline_bytes_.size(), data.size()}, true});
    inline_bytes_.insert(inline_bytes_.end(), data.begin(), data.end());
    length_ += data.size();
}

void ScatterList::walk(u64 offset, u64 size, const auto& visit) const
{
    insist(offset + size <= length_, Violation::length, "{} bytes do not fit a WQE with {}",
           offset + size, length_);
    u64 done = 0;
    for (Segment part : segments_) {
        const u64 skipped = min(offset, part.length);
        offset -= skipped;
        part.address += skipped;
        part.length = min(part.length - skipped, size - done);
        if (part.length)
            visit(part, done);
        done += part.length;
    }
}

void ScatterList::check_readable() const
{
    walk(0, length_, [&](const Segment& part, u64) {
        if (!part.is_inline)
            protection_->open(owner_, part, prm::right::local_read);
    });
}

void ScatterList::read(u64 offset, std::span<u8> to) const
{
    walk(offset, to.size(), [&](const Segment& part, u64 done) {
        const auto piece = to.subspan(done, part.length);
        if (part.is_inline)
            std::copy_n(&inline_bytes_[part.address], piece.size(), piece.begin());
        else
            protection_->open(owner_, part, prm::right::local_read).read(0, piece);
    });
}

void ScatterList::write(u64 offset, Bytes from) const
{
    walk(offset, from.size(), [&](const Segment& part, u64 done) {
        insist(!part.is_inline, Violation::format, "an inline segment cannot receive data");
        protection_->open(owner_, part, prm::right::local_write)
            .write(0, from.subspan(done, part.length));
    });
}

} // namespace cmxx::sim
