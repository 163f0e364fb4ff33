// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/srq.hpp"

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

prm::DataSegment* segments_after(prm::SrqLinkSegment* link)
{
    return reinterpret_cast<prm::DataSegment*>(link + 1);
}

u32 segments_in(const RingShape& shape)
{
    return (shape.stride() - sizeof(prm::SrqLinkSegment)) / sizeof(prm::DataSegment);
}

} // namespace

SharedQueue::SharedQueue() : card_(Device::of(core().device).card) {}

SharedQueue::~SharedQueue()
{
    if (enabled_)
        card_.commands.take_back(disabling(prm::Command::disable_srq, number()));
}

Result<> SharedQueue::open(ib_srq_init_attr* wanted, ib_udata* user)
{
    const ib_device_attr& limits = Device::of(core().device).limits;
    ib_srq_attr& size = wanted->attr;
    TRY(require(wanted->srq_type == IB_SRQT_BASIC && limits.max_srq, EOPNOTSUPP));
    TRY(require(size.max_wr <= u32(limits.max_srq_wr) && size.max_sge <= u32(limits.max_srq_sge),
                EINVAL));
    shape_ = shared_ring_for(size.max_wr, size.max_sge);
    max_segments_ = size.max_sge;
    size.max_wr = shape_.entries() - 1;

    prm::SrqContext context{};
    TRY(user ? open_for_user(context, *user) : open_for_kernel(context));
    TRY(number_.open(card_.srqs));
    TRY(subscription_.open(card_, card_.srq_directory, number(), *this));
    context.srqn = number();
    context.pd = ProtectionDomain::of(core().pd).number();
    context.log_wqes = shape_.log_entries;
    context.log_stride = shape_.log_stride - prm::log_stride_unit;
    TRY(card_.commands.run(
        {.opcode = prm::Command::enable_srq, .modifier = number(), .input = bytes_of(context)}));
    enabled_ = true;

    if (user)
        return write_response(*user, mlx4_ib_create_srq_resp{.srqn = number()});
    return {};
}

Result<> SharedQueue::open_for_kernel(prm::SrqContext& context)
{
    TRY(memory_.open(card_, shape_.bytes(), context));
    TRY(memory_.open_record(card_, context));
    TRY(wqes_.open(memory_.rings, 0, shape_));
    for (u32 index = 0; index < shape_.entries(); ++index) {
        auto* link = wqes_.at<prm::SrqLinkSegment>(index);
        link->next = shape_.index(index + 1);
        for (prm::DataSegment& segment : std::span(segments_after(link), segments_in(shape_)))
            segment.lkey = prm::end_of_list_lkey;
    }
    free_.lock()->last = shape_.entries() - 1;
    return {};
}

Result<> SharedQueue::open_for_user(prm::SrqContext& context, ib_udata& user)
{
    const auto request = TRY(read_request<mlx4_ib_create_srq>(user));
    TRY(user_ring_.open_ring(core().device, request.buf_addr, shape_.bytes(), 0));
    user_ring_.pages().describe(context.pages);
    context.doorbell_record = TRY(user_record_.open(Context::behind(user), request.db_addr,
                                                    sizeof(prm::ReceiveDoorbellRecord)));
    return {};
}

Result<> SharedQueue::modify(ib_srq_attr* wanted, ib_srq_attr_mask mask, ib_udata*)
{
    TRY(require(!(mask & ~IB_SRQ_LIMIT), EINVAL));
    if (!(mask & IB_SRQ_LIMIT))
        return {};
    TRY(require(wanted->srq_limit < shape_.entries(), EINVAL));
    return card_.commands.run(
        {.opcode = prm::Command::arm_srq, .modifier = number(), .value = wanted->srq_limit});
}

Result<> SharedQueue::query(ib_srq_attr* attributes)
{
    prm::SrqContext context;
    TRY(card_.commands.run(
        {.opcode = prm::Command::query_srq, .modifier = number(), .output = room_in(context)}));
    *attributes = {
        .max_wr = shape_.entries() - 1, .max_sge = max_segments_, .srq_limit = context.limit};
    return {};
}

Result<> SharedQueue::post(const ib_recv_wr* request, const ib_recv_wr** refused)
{
    const auto free = free_.lock();
    const Undo publish([&] { publish_receives(memory_.record, free->posted); });
    for (; request; request = request->next) {
        *refused = request;
        TRY(require(u32(request->num_sge) <= max_segments_, EINVAL));
        TRY(require(free->first != free->last, ENOMEM));
        auto* link = wqes_.at<prm::SrqLinkSegment>(free->first);
        wqes_.id(free->first) = request->wr_id;
        write_scatter_list(segments_after(link), segments_in(shape_), *request);
        free->first = link->next;
        ++free->posted;
    }
    return {};
}

u64 SharedQueue::retire(u16 index)
{
    const auto free = free_.lock();
    wqes_.at<prm::SrqLinkSegment>(free->last)->next = index;
    free->last = index;
    return wqes_.id(index);
}

void SharedQueue::on_event(prm::EventType type)
{
    ib_srq& srq = core();
    const bool is_low = type == prm::EventType::srq_limit_reached;
    ib_event event{.device = srq.device,
                   .element = {.srq = &srq},
                   .event = is_low ? IB_EVENT_SRQ_LIMIT_REACHED : IB_EVENT_SRQ_ERR};
    if (srq.event_handler)
        srq.event_handler(&event, srq.srq_context);
}

void provide_srqs(ib_device_ops& operations)
{
    operations.size_ib_srq = SharedQueue::joint_size();
    operations.create_srq = SharedQueue::create;
    operations.destroy_srq = SharedQueue::destroy;
    operations.modify_srq = verb<SharedQueue, &SharedQueue::modify>;
    operations.query_srq = verb<SharedQueue, &SharedQueue::query>;
    operations.post_srq_recv = verb<SharedQueue, &SharedQueue::post>;
}

} // namespace cmxx::hermon::verbs
