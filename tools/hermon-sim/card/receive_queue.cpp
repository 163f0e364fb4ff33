// SPDX-License-Identifier: GPL-2.0
#include "card/receive_queue.hpp"

#include "card/hca.hpp"

namespace cmxx::sim {

WqeRing::WqeRing(const Buffer& buffer, unsigned log_wqes, unsigned log_stride)
    : buffer(buffer), log_wqes(log_wqes), stride(1U << (prm::log_stride_unit + log_stride))
{
}

ReceiveQueue::ReceiveQueue(Hca& hca, const WqeRing& ring, u64 doorbell_record)
    : hca_(hca), ring_(ring), doorbell_record_(doorbell_record)
{
    hca.check_doorbell_record(doorbell_record, sizeof(prm::ReceiveDoorbellRecord));
}

u16 ReceiveQueue::available() const
{
    const u16 count =
        hca_.board.load<prm::ReceiveDoorbellRecord>(doorbell_record_).posted - consumed_;
    insist(count <= ring_.size(), Violation::overrun, "{} receives are posted to a ring of {}",
           count, ring_.size());
    return count;
}

ScatterList ReceiveQueue::read_segments(const Accessor& owner, u32 index, u32 first_byte) const
{
    ScatterList list(hca_.protection, owner);
    for (u32 at = first_byte; at < ring_.stride; at += sizeof(prm::DataSegment)) {
        const auto segment = ring_.buffer.load<prm::DataSegment>(ring_.offset_of(index) + at);
        if (segment.lkey == prm::end_of_list_lkey)
            break;
        list.add({segment.lkey, segment.address, segment.byte_count});
    }
    return list;
}

std::optional<ReceiveRequest> ReceiveQueue::take(const Accessor& owner)
{
    if (!available())
        return {};
    ScatterList data = read_segments(owner, consumed_, 0);
    return ReceiveRequest{discard(), std::move(data)};
}

SharedReceiveQueue::SharedReceiveQueue(Hca& hca, u32 number, const prm::SrqContext& context)
    : ReceiveQueue(hca,
                   {hca.protection.open_queue(context.pages, context.page_offset_over_64 * 64ULL),
                    context.log_wqes, context.log_stride},
                   context.doorbell_record),
      number_(number), context_(context)
{
}

std::optional<ReceiveRequest> SharedReceiveQueue::take_for(Accessor qp)
{
    hca_.srqs.locate(number_);
    const u16 count = available();
    if (!count)
        return {};
    insist(head_ < ring_.size(), Violation::bounds, "the list of SRQ {:#x} leads to WQE {}",
           number_, head_);

    qp.pd = context_.pd;
    ReceiveRequest request{head_, read_segments(qp, head_, sizeof(prm::SrqLinkSegment))};
    head_ = ring_.buffer.load<prm::SrqLinkSegment>(ring_.offset_of(head_)).next;
    discard();

    if (count - 1 < context_.limit) {
        context_.limit = 0;
        hca_.raise(queue_event(prm::EventType::srq_limit_reached, number_));
    }
    return request;
}

void SharedReceiveQueue::arm(u64 limit)
{
    insist(limit <= ring_.size(), Violation::format, "SRQ {:#x} cannot hold {} WQEs", number_,
           limit);
    context_.limit = limit;
}

prm::SrqContext SharedReceiveQueue::query() const
{
    prm::SrqContext context = context_;
    context.available = available();
    context.consumed = consumed();
    return context;
}

} // namespace cmxx::sim
