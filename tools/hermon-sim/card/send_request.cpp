// SPDX-License-Identifier: GPL-2.0
#include "card/send_request.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

using prm::SendOpcode;

constexpr u32 bit(prm::Service service)
{
    return 1U << number(service);
}

constexpr u32 reliable = bit(prm::Service::rc);
constexpr u32 connected = reliable | bit(prm::Service::uc);
constexpr u32 any_service = connected | bit(prm::Service::ud) | bit(prm::Service::raw);

struct Offer {
    SendOpcode opcode;
    Action action;
    u32 services;
};

constexpr Offer offers[] = {
    {SendOpcode::send, Action::send, any_service},
    {SendOpcode::send_with_immediate, Action::send, any_service},
    {SendOpcode::send_with_invalidate, Action::send, reliable},
    {SendOpcode::write, Action::write, connected},
    {SendOpcode::write_with_immediate, Action::write, connected},
    {SendOpcode::read, Action::read, reliable},
    {SendOpcode::compare_and_swap, Action::atomic, reliable},
    {SendOpcode::fetch_and_add, Action::atomic, reliable},
    {SendOpcode::bind_window, Action::local, connected},
    {SendOpcode::fast_register, Action::local, connected},
    {SendOpcode::local_invalidate, Action::local, connected},
    {SendOpcode::nop, Action::local, any_service},
};

Action action_of(SendOpcode opcode, prm::Service service)
{
    const Offer* offer = std::ranges::find(offers, opcode, &Offer::opcode);
    insist(offer != std::end(offers) && offer->services & bit(service), Violation::format,
           "service {} has no opcode {:#x}", service, opcode);
    return offer->action;
}

/// Hands out the segments of a WQE in turn.
class Segments {
public:
    explicit Segments(Bytes wqe) : wqe_(wqe) {}

    template <class Segment> void take(Segment& segment)
    {
        const Bytes bytes = advance(sizeof segment);
        __builtin_memcpy(static_cast<void*>(&segment), bytes.data(), bytes.size());
    }

    void take_data(ScatterList& list)
    {
        while (position_ < wqe_.size()) {
            prm::InlineSegment header{};
            Segments(*this).take(header);
            if (header.is_inline)
                take_inline(list, header.byte_count);
            else
                take_pointer(list);
        }
    }

private:
    Bytes advance(size_t size)
    {
        insist(size <= wqe_.size() - position_, Violation::format,
               "a segment runs past the WQE's {} bytes", wqe_.size());
        position_ += size;
        return wqe_.subspan(position_ - size, size);
    }

    void take_inline(ScatterList& list, u32 size)
    {
        constexpr size_t boundary = prm::InlineSegment::boundary;
        const size_t whole = sizeof(prm::InlineSegment) + size;
        insist(position_ % boundary + whole <= boundary, Violation::format,
               "{} inline bytes cross a {}-byte boundary", size, boundary);
        const size_t padding = -whole % prm::wqe_size_unit;
        list.add_inline(advance(whole + padding).subspan(sizeof(prm::InlineSegment), size));
    }

    void take_pointer(ScatterList& list)
    {
        prm::DataSegment segment{};
        take(segment);
        const u64 length = segment.byte_count ? u64{segment.byte_count} : 1ULL << 31;
        list.add({segment.lkey, segment.address, length});
    }

    Bytes wqe_;
    size_t position_ = 0;
};

} // namespace

SendRequest::SendRequest(const WqeRing& ring, u32 counter, prm::Service service, ScatterList empty)
    : counter(counter), control(ring.buffer.load<prm::ControlSegment>(ring.offset_of(counter))),
      data(std::move(empty))
{
    insist(control.owner == prm::owner_bit(counter, ring.log_wqes), Violation::ownership,
           "WQE {:#x} was taken back", counter);
    action = action_of(opcode(), service);
    const u32 size = control.size * prm::wqe_size_unit;
    insist(size >= sizeof control && size <= ring.stride, Violation::format,
           "a WQE of {} bytes in a stride of {}", size, ring.stride);

    std::vector<u8> whole_wqe(size);
    ring.buffer.read(ring.offset_of(counter), whole_wqe);
    Segments segments(whole_wqe);
    prm::ControlSegment skipped{};
    segments.take(skipped);

    if (opcode() == SendOpcode::bind_window)
        segments.take(bind);
    else if (opcode() == SendOpcode::fast_register)
        segments.take(fast_register);
    else if (opcode() == SendOpcode::local_invalidate)
        segments.take(invalidate);
    if (action == Action::local)
        return;

    if (service == prm::Service::ud)
        segments.take(datagram);
    if (action != Action::send)
        segments.take(remote);
    if (action == Action::atomic)
        segments.take(atomic);
    segments.take_data(data);
}

} // namespace cmxx::sim
