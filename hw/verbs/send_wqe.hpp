// SPDX-License-Identifier: GPL-2.0
/// Writing a send WQE while the card may be prefetching it.
///
/// The card trusts a WQE's first block once it has the new owner bit, and each later block once
/// its first word is no stamp. So in every block the first word is written last.
#pragma once

#include "hw/verbs/management.hpp"
#include "hw/verbs/work_ring.hpp"

namespace cmxx::hermon::verbs {

/// The headers of a packet that the driver builds take two inline segments at most.
inline constexpr u32 longest_packet_headers =
    sizeof(LocalRouteHeader) + sizeof(GlobalRouteHeader) + sizeof(DatagramHeader) + sizeof(Be32);

/// The bytes of a WQE that are not data segments, for the service's sends and writes.
constexpr u32 send_overhead(prm::Service service)
{
    constexpr u32 control = sizeof(prm::ControlSegment);
    if (service == prm::Service::ud)
        return control + sizeof(prm::DatagramSegment);
    if (service != prm::Service::raw)
        return control + sizeof(prm::RemoteSegment);
    constexpr u32 headers = longest_packet_headers + 2 * sizeof(prm::InlineSegment);
    return control + round_up(headers, prm::wqe_size_unit) + prm::wqe_size_unit;
}

class SendWqe {
public:
    explicit SendWqe(u8* start) : start_(start) {}

    /// For the segments after `control`, which all lie in the first block.
    template <class Segment> void append(const Segment& segment)
    {
        __builtin_memcpy(start_ + size, &segment, sizeof segment);
        size += sizeof segment;
    }

    /// These place segments from `offset` on. Later ones must be there already.
    void put_data(u32 offset, const ib_send_wr& request)
    {
        for (u32 i = request.num_sge; i--;) {
            const u32 place = offset + i * sizeof(prm::DataSegment);
            if (request.sg_list[i].length) [[likely]]
                put(place, data_segment(request.sg_list[i]));
            else
                put_inline(place, {});
        }
    }

    void put_inline(u32 offset, Bytes bytes)
    {
        prm::InlineSegment header{};
        header.is_inline = 1;
        header.byte_count = bytes.size();
        if (!bytes.empty())
            __builtin_memcpy(start_ + offset + sizeof header, bytes.data(), bytes.size());
        put(offset, header);
    }

    template <class Segment> void put(u32 offset, const Segment& segment)
    {
        const auto words = std::bit_cast<std::array<u32, sizeof segment / sizeof(u32)>>(segment);
        auto* to = reinterpret_cast<u32*>(start_ + offset);
#pragma GCC unroll 4
        for (size_t word = 1; word < words.size(); ++word)
            to[word] = words[word];
        if (offset % send_block == 0)
            dma_wmb();
        __atomic_store_n(to, words[0], __ATOMIC_RELAXED);
    }

    /// The card may execute it from here on.
    void hand_over()
    {
        control.size = size / prm::wqe_size_unit;
        put(0, control);
    }

    prm::ControlSegment control{};
    u32 size = sizeof control;

private:
    u8* start_;
};

/// Marks the first `size` bytes of a WQE as stale.
inline void stamp(u8* wqe, u32 size)
{
    for (u32 offset = send_block; offset < size; offset += send_block)
        *reinterpret_cast<u32*>(wqe + offset) = prm::wqe_stamp;
}

/// Leaves no WQE that the card could take for one of the first lap.
inline void blank_send_ring(Wqes& wqes)
{
    prm::ControlSegment unposted{};
    unposted.owner = 1;
    for (u32 index = 0; index < wqes.shape().entries(); ++index) {
        prm::overwrite(*wqes.at<prm::ControlSegment>(index), unposted);
        stamp(wqes.at(index), wqes.shape().stride());
    }
}

} // namespace cmxx::hermon::verbs
