// SPDX-License-Identifier: GPL-2.0
/// The life of a completion queue.
#include "hw/verbs/cq.hpp"

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {

CompletionQueue::CompletionQueue() : device_(Device::of(core().device)), card_(device_.card)
{
    init_work(&flush_notice_, [](work_struct* work) {
        owner_of(&CompletionQueue::flush_notice_, *work).run_flush_notice();
    });
}

CompletionQueue::~CompletionQueue()
{
    if (enabled_)
        card_.commands.take_back(disabling(prm::Command::disable_cq, number()));
    subscription_.close();
    {
        const auto cqs = device_.kernel_cqs.lock();
        on_device.unlink();
    }
    if (card_.chip.halted())
        cancel_work_sync(&flush_notice_);
}

Result<> CompletionQueue::open(const ib_cq_init_attr* wanted, ib_udata* user)
{
    TRY(require(!wanted->flags, EOPNOTSUPP));
    TRY(require(wanted->cqe >= 1 && wanted->cqe <= u32(device_.limits.max_cqe), EINVAL));
    TRY(require(wanted->comp_vector < card_.events.completion_vectors(), EINVAL));
    shape_ = completion_ring_for(wanted->cqe);
    core().cqe = shape_.entries() - 1;

    prm::CqContext context{};
    TRY(user ? open_for_user(context, *user) : open_for_kernel(context));
    TRY(number_.open(card_.cqs));
    TRY(subscription_.open_cq(card_, number(), wanted->comp_vector, *this));
    context.eqn = subscription_.eqn();
    // The firmware sets the owner bits of the ring.
    TRY(card_.commands.run(
        {.opcode = prm::Command::enable_cq, .modifier = number(), .input = bytes_of(context)}));
    enabled_ = true;

    if (user) {
        TRY(write_response(*user, mlx4_ib_create_cq_resp{.cqn = number()}));
        armed_by_process_.store(true);
    } else {
        device_.kernel_cqs.lock()->push_back(*this);
    }
    return {};
}

Result<> CompletionQueue::open_for_kernel(prm::CqContext& context)
{
    TRY(memory_.open(card_, shape_.bytes(), context));
    TRY(memory_.open_record(card_, context));
    TRY(entries_.open(memory_.rings, 0, shape_));
    context.log_entries = shape_.log_entries;
    context.uar = card_.kernel_uar.value();
    return {};
}

Result<> CompletionQueue::open_for_user(prm::CqContext& context, ib_udata& user)
{
    const auto request = TRY(read_request<mlx4_ib_create_cq>(user));
    Context& process = Context::behind(user);
    user_ring_ = TRY(pin_ring(request.buf_addr, shape_, context));
    context.doorbell_record =
        TRY(user_record_.open(process, request.db_addr, sizeof(prm::CqDoorbellRecord)));
    context.uar = process.uar();
    return {};
}

Result<Box<UserMemory>> CompletionQueue::pin_ring(u64 address, RingShape shape,
                                                  prm::CqContext& context)
{
    auto ring = TRY(Box<UserMemory>::make(GFP_KERNEL_ACCOUNT));
    TRY(ring->open_ring(core().device, address, shape.bytes(), IB_ACCESS_LOCAL_WRITE));
    ring->pages().describe(context.pages);
    context.log_entries = shape.log_entries;
    return ring;
}

/// libmlx4 moves the unread completions. Nothing in Linux resizes a queue of the kernel's.
Result<> CompletionQueue::resize(int completions, ib_udata* user)
{
    TRY(require(user, EOPNOTSUPP));
    TRY(require(completions >= 1 && completions <= device_.limits.max_cqe, EINVAL));
    const auto request = TRY(read_request<mlx4_ib_resize_cq>(*user));
    const RingShape shape = completion_ring_for(completions);

    const auto guard = resizing_.lock();
    if (shape.log_entries == shape_.log_entries)
        return {};
    prm::CqContext context{};
    auto ring = TRY(pin_ring(request.buf_addr, shape, context));
    const Result<> resized = card_.commands.run({.opcode = prm::Command::modify_cq,
                                                 .modifier = number(),
                                                 .variant = prm::modifier::cq_resize,
                                                 .input = bytes_of(context)});
    // No room in a smaller ring means unread completions, for which libmlx4 gives EINVAL too.
    TRY(require(resized.error().code != ENOMEM || shape.log_entries > shape_.log_entries, EINVAL));
    TRY(resized);
    user_ring_ = std::move(ring);
    shape_ = shape;
    core().cqe = shape.entries() - 1;
    return {};
}

Result<> CompletionQueue::moderate(u16 count, u16 microseconds)
{
    prm::CqContext context{};
    context.moderation_count = count;
    context.moderation_period = microseconds;
    return card_.commands.run({.opcode = prm::Command::modify_cq,
                               .modifier = number(),
                               .variant = prm::modifier::cq_moderate,
                               .input = bytes_of(context)});
}

void CompletionQueue::call_handler()
{
    if (core().comp_handler)
        core().comp_handler(&core(), core().cq_context);
}

void CompletionQueue::on_event(prm::EventType type)
{
    ib_cq& cq = core();
    if (type == prm::EventType::completion) {
        events_.store(events_.load() + 1);
        armed_.store(false);
        call_handler();
    } else if (cq.event_handler) {
        ib_event event{.device = cq.device, .element = {.cq = &cq}, .event = IB_EVENT_CQ_ERR};
        cq.event_handler(&event, cq.cq_context);
    }
}

/// ib_core warns of an event that nobody asked for. libmlx4 numbers its arms by the events that it
/// has read, modulo 4, and the card ignores a repeated number: so one arm gets one spare event.
void CompletionQueue::on_lost_events()
{
    if (armed_by_process_.load()) {
        const u32 arm = user_record_.read<std::array<u32, 2>>()[1];
        const bool is_new = std::exchange(spared_arm_, arm) != arm;
        if (!arm || (!is_new && events_.load() == spared_at_))
            return;
        spared_at_ = events_.load() + 1;
    } else if (!armed_.load()) {
        return;
    }
    on_event(prm::EventType::completion);
}

static auto& resize_operation(auto& operations)
{
    if constexpr (requires { operations.resize_cq; })
        return operations.resize_cq;
    else
        return operations.resize_user_cq;
}

void provide_cqs(ib_device_ops& operations)
{
    using Cq = CompletionQueue;
    operations.size_ib_cq = Cq::joint_size();
    operations.create_cq = [](ib_cq* core, const ib_cq_init_attr* wanted, auto* last) {
        return Cq::create(core, wanted, udata_of_create_cq(last));
    };
    operations.destroy_cq = Cq::destroy;
    resize_operation(operations) = verb<Cq, &Cq::resize>;
    operations.modify_cq = verb<Cq, &Cq::moderate>;
    operations.req_notify_cq = verb<Cq, &Cq::arm>;
    operations.poll_cq = [](ib_cq* core, int most, ib_wc* out) {
        return Cq::of(core).poll(most, out);
    };
}

} // namespace cmxx::hermon::verbs
