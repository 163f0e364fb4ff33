// SPDX-License-Identifier: GPL-2.0
#include "card/report_ring.hpp"

namespace cmxx::sim {

ReportRing::ReportRing(const Buffer& buffer, unsigned log_entries, u32 producer)
    : buffer_(buffer), log_entries_(log_entries), producer_(producer & prm::mask24)
{
    insist(log_entries <= limits::log_ring_entries,
           Verdict{Violation::bounds, prm::Status::bad_size}, "a ring of 2^{} entries",
           log_entries);
    const u32 next = producer_ % size();
    const bool this_lap = prm::owner_bit(producer_, log_entries);
    blank(0, next, this_lap);
    blank(next, size(), !this_lap);
}

void ReportRing::blank(u32 first, u32 end, bool owner) const
{
    std::array<prm::Cqe, prm::page_size / entry_size> entries{};
    for (prm::Cqe& entry : entries)
        entry.owner = owner;
    for (u32 at = first; at < end; at += entries.size())
        buffer_.write(at * entry_size,
                      bytes_at(entries.data(), min(entries.size(), end - at) * entry_size));
}

void ReportRing::write(Bytes entry)
{
    const u64 offset = producer_ % size() * entry_size;
    buffer_.write(offset, entry.first(entry_size - 1));
    buffer_.write(offset + entry_size - 1, entry.last(1));
    producer_ = (producer_ + 1) & prm::mask24;
}

prm::RingStatus ring_status_after(const Refusal& refusal)
{
    return refusal.violation == Violation::overrun ? prm::RingStatus::overrun
                                                   : prm::RingStatus::write_failed;
}

} // namespace cmxx::sim
