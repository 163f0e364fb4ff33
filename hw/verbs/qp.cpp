// SPDX-License-Identifier: GPL-2.0
/// The life of a QP, and its events.
#include "hw/verbs/qp.hpp"

#include "hw/verbs/device.hpp"
#include "hw/verbs/send_wqe.hpp"

namespace cmxx::hermon::verbs {
namespace {

using prm::EventType;

/// In the order of delivery, which is that of cause and effect.
constexpr std::pair<EventType, ib_event_type> events[] = {
    {EventType::communication_established, IB_EVENT_COMM_EST},
    {EventType::path_migrated, IB_EVENT_PATH_MIG},
    {EventType::path_migration_failed, IB_EVENT_PATH_MIG_ERR},
    {EventType::send_queue_drained, IB_EVENT_SQ_DRAINED},
    {EventType::qp_invalid_request, IB_EVENT_QP_REQ_ERR},
    {EventType::qp_access_violation, IB_EVENT_QP_ACCESS_ERR},
    {EventType::qp_catastrophic, IB_EVENT_QP_FATAL},
    {EventType::last_wqe_reached, IB_EVENT_QP_LAST_WQE_REACHED},
};

constexpr u32 bit_of(EventType type)
{
    return 1U << number(type);
}

} // namespace

QueuePair::QueuePair() : device_(Device::of(core().device)), card_(device_.card)
{
    init_work(&delivery_,
              [](work_struct* work) { owner_of(&QueuePair::delivery_, *work).deliver_events(); });
}

QueuePair::~QueuePair()
{
    leave_card();
    if (sends.on_cq.linked()) {
        CompletionQueue::of(core().send_cq).detach(sends);
        CompletionQueue::of(core().recv_cq).detach(receives);
    }
    subscription_.close();
    if (ever_raised_.load())
        cancel_work_sync(&delivery_);
}

Result<> QueuePair::open(ib_qp_init_attr* wanted, ib_udata* user)
{
    is_kernels_ = !user;
    TRY(choose_service(*wanted));
    TRY(require(!card_.chip.halted(), EIO));
    TRY(require(wanted->send_cq && wanted->recv_cq, EINVAL));
    signals_all_ = wanted->sq_sig_type == IB_SIGNAL_ALL_WR;

    const ib_device_attr& limits = device_.limits;
    capacity_ = wanted->cap;
    if (wanted->srq)
        capacity_.max_recv_wr = capacity_.max_recv_sge = 0;
    TRY(require(max(capacity_.max_send_wr, capacity_.max_recv_wr) <= u32(limits.max_qp_wr) &&
                    capacity_.max_send_sge <= u32(limits.max_send_sge) &&
                    capacity_.max_recv_sge <= u32(limits.max_recv_sge),
                EINVAL));
    if (!wanted->srq) {
        shape_.has_receive = true;
        shape_.receive = receive_ring_for(capacity_.max_recv_wr, capacity_.max_recv_sge);
        capacity_.max_recv_wr = shape_.receive.entries();
        capacity_.max_recv_sge = shape_.receive.stride() / sizeof(prm::DataSegment);
    }

    TRY(user ? open_for_user(*user) : open_for_kernel());
    TRY(take_number());
    TRY(subscription_.open(card_, card_.qp_directory, number_, *this));
    if (is_kernels_) {
        CompletionQueue::of(wanted->send_cq).attach(sends);
        CompletionQueue::of(wanted->recv_cq).attach(receives);
    }
    wanted->cap = capacity_;
    return {};
}

Result<> QueuePair::choose_service(const ib_qp_init_attr& wanted)
{
    const auto& has = card_.capabilities.features;
    const struct {
        ib_qp_type type;
        prm::Service service;
        bool available;
    } offers[] = {
        {IB_QPT_RC, prm::Service::rc, has.rc != 0},   {IB_QPT_UC, prm::Service::uc, has.uc != 0},
        {IB_QPT_UD, prm::Service::ud, has.ud != 0},   {IB_QPT_SMI, prm::Service::raw, is_kernels_},
        {IB_QPT_GSI, prm::Service::raw, is_kernels_},
    };

    TRY(require(!(wanted.create_flags & ~IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK), EOPNOTSUPP));
    blocks_loopback_ = wanted.create_flags;
    for (const auto& [type, service, available] : offers) {
        if (type == wanted.qp_type && available) {
            service_ = service;
            return {};
        }
    }
    return Error{EOPNOTSUPP};
}

Result<> QueuePair::open_for_kernel()
{
    const u32 overhead = send_overhead(service_);
    const u32 longest = card_.capabilities.max_send_wqe_size;
    const u32 needed = overhead + max(capacity_.max_send_sge, 1) * sizeof(prm::DataSegment);
    TRY(require(needed <= longest, EINVAL));
    shape_.send = send_ring_for(capacity_.max_send_wr, needed);

    const u32 fitting = (min(shape_.send.stride(), longest) - overhead) / sizeof(prm::DataSegment);
    sends.max_segments = capacity_.max_send_sge = min(fitting, device_.limits.max_send_sge);
    sends.capacity = capacity_.max_send_wr =
        shape_.send.entries() - send_headroom(shape_.send.log_stride);
    capacity_.max_inline_data = 0;
    receives.max_segments = capacity_.max_recv_sge;
    receives.capacity = capacity_.max_recv_wr;

    uar_ = card_.kernel_uar.value();
    TRY(memory_.open(card_, shape_.bytes(), placement_));
    TRY(sends.open(memory_.rings, shape_.send_offset(), shape_.send));
    blank_send_ring(sends);
    if (!shape_.has_receive)
        return {};
    TRY(memory_.open_record(card_, placement_));
    return receives.open(memory_.rings, shape_.receive_offset(), shape_.receive);
}

/// The process chooses its send ring. The card reads no further than the rings that it is told of,
/// and all of those are pinned.
Result<> QueuePair::open_for_user(ib_udata& user)
{
    const auto request = TRY(read_request<mlx4_ib_create_qp>(user));
    TRY(require(!request.inl_recv_sz, EOPNOTSUPP));
    TRY(require(request.log_sq_bb_count <= log_to_hold(device_.limits.max_qp_wr) &&
                    request.log_sq_stride >= log_send_block &&
                    request.log_sq_stride <= log_to_hold(card_.capabilities.max_send_wqe_size),
                EINVAL));
    shape_.send = {request.log_sq_bb_count, request.log_sq_stride};
    no_prefetch_ = request.sq_no_prefetch;

    Context& process = Context::behind(user);
    uar_ = process.uar();
    TRY(user_rings_.open_ring(core().device, request.buf_addr, shape_.bytes(), 0));
    user_rings_.pages().describe(placement_.pages);
    if (shape_.has_receive)
        placement_.doorbell_record =
            TRY(user_record_.open(process, request.db_addr, sizeof(prm::ReceiveDoorbellRecord)));
    return {};
}

Result<> QueuePair::take_number()
{
    if (service_ != prm::Service::raw) {
        TRY(ordinary_number_.open(card_.qps));
        core().qp_num = number_ = ordinary_number_.value();
        return {};
    }
    TRY(require(device_.has_port(core().port), EINVAL));
    settings_.port = core().port;
    core().qp_num = core().qp_type == IB_QPT_GSI;
    number_ = prm::special_qpn(card_.profile.special_qps, core().qp_num, settings_.port);
    return require(!card_.qp_directory.find(number_), EBUSY);
}

Result<> QueuePair::attach(ib_gid* group, u16)
{
    TRY(require(card_.capabilities.features.ud_multicast, EOPNOTSUPP));
    return device_.groups.attach(Gid::of(*group), number_, blocks_loopback_);
}

Result<> QueuePair::detach(ib_gid* group, u16)
{
    return device_.groups.detach(Gid::of(*group), number_);
}

/// Handlers of a QP's events may sleep.
void QueuePair::on_event(EventType type)
{
    ever_raised_.store(true);
    if (type == EventType::last_wqe_reached && last_receive_reported_.exchange(true))
        return;
    undelivered_.set_bits(bit_of(type));
    device_.handlers.queue(delivery_);
}

void QueuePair::report_last_receive()
{
    if (core().srq)
        on_event(EventType::last_wqe_reached);
}

void QueuePair::deliver_events()
{
    ib_qp& qp = core();
    const u32 due = undelivered_.exchange(0);
    for (const auto& [type, reported] : events) {
        ib_event event{.device = qp.device, .element = {.qp = &qp}, .event = reported};
        if (due & bit_of(type) && qp.event_handler)
            qp.event_handler(&event, qp.qp_context);
    }
}

/// ib_core's own way of draining works on a failed card too, so the driver has none.
void provide_qps(ib_device_ops& operations)
{
    operations.size_ib_qp = QueuePair::joint_size();
    operations.create_qp = QueuePair::create;
    operations.destroy_qp = QueuePair::destroy;
    operations.modify_qp = verb<QueuePair, &QueuePair::modify>;
    operations.query_qp = verb<QueuePair, &QueuePair::query>;
    operations.post_send = verb<QueuePair, &QueuePair::post_sends>;
    operations.post_recv = verb<QueuePair, &QueuePair::post_receives>;
    operations.attach_mcast = verb<QueuePair, &QueuePair::attach>;
    operations.detach_mcast = verb<QueuePair, &QueuePair::detach>;
}

} // namespace cmxx::hermon::verbs
