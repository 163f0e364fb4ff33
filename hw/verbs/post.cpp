// SPDX-License-Identifier: GPL-2.0
/// The kernel's work requests. A card that has failed takes them too: they are flushed.
#include "hw/verbs/address.hpp"
#include "hw/verbs/cq.hpp"
#include "hw/verbs/qp.hpp"
#include "hw/verbs/region.hpp"
#include "hw/verbs/send_wqe.hpp"

namespace cmxx::hermon::verbs {
namespace {

using prm::SendOpcode;
using prm::Service;

constexpr u8 bit_of(Service service)
{
    return 1U << number(service);
}

constexpr u8 reliable = bit_of(Service::rc);
constexpr u8 connected = reliable | bit_of(Service::uc);
constexpr u8 any_service = connected | bit_of(Service::ud) | bit_of(Service::raw);

/// What follows the control segment.
enum class Form : u8 { message, remote, atomic, registration, invalidation };
enum class Extra : u8 { none, immediate, key };

struct Operation {
    SendOpcode opcode;
    u8 services = 0;
    Form form = Form::message;
    Extra extra = Extra::none;
};

constexpr auto operations = [] {
    std::array<Operation, IB_WR_REG_MR + 1> of{};
    of[IB_WR_SEND] = {SendOpcode::send, any_service};
    of[IB_WR_SEND_WITH_IMM] = {SendOpcode::send_with_immediate, any_service, Form::message,
                               Extra::immediate};
    of[IB_WR_SEND_WITH_INV] = {SendOpcode::send_with_invalidate, reliable, Form::message,
                               Extra::key};
    of[IB_WR_RDMA_WRITE] = {SendOpcode::write, connected, Form::remote};
    of[IB_WR_RDMA_WRITE_WITH_IMM] = {SendOpcode::write_with_immediate, connected, Form::remote,
                                     Extra::immediate};
    of[IB_WR_RDMA_READ] = {SendOpcode::read, reliable, Form::remote};
    of[IB_WR_ATOMIC_CMP_AND_SWP] = {SendOpcode::compare_and_swap, reliable, Form::atomic};
    of[IB_WR_ATOMIC_FETCH_AND_ADD] = {SendOpcode::fetch_and_add, reliable, Form::atomic};
    of[IB_WR_REG_MR] = {SendOpcode::fast_register, connected, Form::registration};
    of[IB_WR_LOCAL_INV] = {SendOpcode::local_invalidate, connected, Form::invalidation};
    return of;
}();

prm::DatagramSegment datagram_segment(const ib_ud_wr& request)
{
    prm::DatagramSegment segment{.address = AddressHandle::of(request.ah).vector()};
    segment.remote_qpn = request.remote_qpn;
    segment.q_key = request.remote_qkey;
    return segment;
}

prm::RemoteSegment remote_segment(const auto& request)
{
    prm::RemoteSegment segment{};
    segment.address = request.remote_addr;
    segment.rkey = request.rkey;
    return segment;
}

prm::AtomicSegment atomic_segment(const ib_atomic_wr& request)
{
    const bool swaps = request.wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;
    prm::AtomicSegment segment{};
    segment.swap_or_add = swaps ? request.swap : request.compare_add;
    segment.compare = swaps ? request.compare_add : 0;
    return segment;
}

prm::FastRegisterSegment registration_segment(const ib_reg_wr& request)
{
    prm::FastRegisterSegment segment{};
    segment.grant.rights = rights_of(request.access);
    segment.key = request.key;
    segment.page_list = Region::of(request.mr).page_list_address();
    segment.start = request.mr->iova;
    segment.length = request.mr->length;
    segment.log_page_size = std::countr_zero(request.mr->page_size);
    return segment;
}

prm::InvalidateSegment invalidation_segment(const ib_send_wr& request)
{
    prm::InvalidateSegment segment{};
    segment.key = request.ex.invalidate_rkey;
    return segment;
}

/// Everything after the control segment.
Result<> write_segments(SendWqe& wqe, Form form, Service service, const ib_send_wr& request)
{
    switch (form) {
    case Form::message:
        if (service == Service::ud)
            wqe.append(datagram_segment(widen<ib_ud_wr>(request)));
        break;
    case Form::remote:
        wqe.append(remote_segment(widen<ib_rdma_wr>(request)));
        break;
    case Form::atomic:
        TRY(require(request.num_sge == 1, EINVAL));
        wqe.append(remote_segment(widen<ib_atomic_wr>(request)));
        wqe.append(atomic_segment(widen<ib_atomic_wr>(request)));
        break;
    case Form::registration:
        wqe.control.strong_order = 1;
        wqe.append(registration_segment(widen<ib_reg_wr>(request)));
        return {};
    case Form::invalidation:
        wqe.control.strong_order = 1;
        wqe.append(invalidation_segment(request));
        return {};
    }
    wqe.put_data(wqe.size, request);
    wqe.size += request.num_sge * sizeof(prm::DataSegment);
    return {};
}

/// Has `write` fill a WQE for each request until one is refused, then calls `publish` if any was.
template <class Request>
Result<> post(WorkRing& ring, const Request* request, const Request** refused, const auto& write,
              const auto& publish)
{
    const auto guard = ring.lock.lock();
    const u32 first = ring.head.load();
    u32 head = first;
    Result<> result;
    for (; request; request = request->next, ++head) {
        if (head - ring.tail.load() >= ring.capacity) [[unlikely]]
            result = Error{ENOMEM};
        else if (u32(request->num_sge) > ring.max_segments) [[unlikely]]
            result = Error{EINVAL};
        else
            result = write(head, *request);
        if (!result) [[unlikely]] {
            *refused = request;
            break;
        }
    }
    if (head != first) {
        ring.head.store(head);
        publish(head);
    }
    return result;
}

} // namespace

Result<> QueuePair::write_send(u32 counter, const ib_send_wr& request)
{
    TRY(require(request.opcode < operations.size(), EINVAL));
    const Operation operation = operations[request.opcode];
    TRY(require(operation.services & bit_of(service_), EINVAL));

    // The card may complete it before the doorbell rings.
    sends.id(counter) = request.wr_id;
    SendWqe wqe(sends.at(counter));
    prm::ControlSegment& control = wqe.control;
    const RingShape& shape = sends.shape();
    control.owner = prm::owner_bit(counter, shape.log_entries);
    control.opcode = operation.opcode;
    control.fence = bool(request.send_flags & IB_SEND_FENCE);
    if (signals_all_ || request.send_flags & IB_SEND_SIGNALED)
        control.completion = prm::ControlSegment::signalled;

    if (service_ == Service::raw) {
        TRY(write_packet(wqe, widen<ib_ud_wr>(request)));
    } else {
        control.solicited = bool(request.send_flags & IB_SEND_SOLICITED);
        if (operation.extra == Extra::immediate)
            control.immediate = network_order(request.ex.imm_data);
        else if (operation.extra == Extra::key)
            control.key_to_invalidate = request.ex.invalidate_rkey;
        TRY(write_segments(wqe, operation.form, service_, request));
        wqe.hand_over();
    }

    if (shape.log_stride > log_send_block) {
        auto* ahead = sends.at<prm::ControlSegment>(counter + send_headroom(shape.log_stride));
        stamp(reinterpret_cast<u8*>(ahead), ahead->size * prm::wqe_size_unit);
    }
    return {};
}

[[gnu::flatten]] Result<> QueuePair::post_sends(const ib_send_wr* request,
                                                const ib_send_wr** refused)
{
    const auto write = [this](u32 counter, const ib_send_wr& one) {
        return write_send(counter, one);
    };
    return post(sends, request, refused, write, [this](u32) {
        prm::SendDoorbell doorbell{};
        doorbell.qpn = number_;
        if (card_.chip.halted()) [[unlikely]]
            CompletionQueue::of(core().send_cq).notify_flush();
        else
            card_.doorbells.write(prm::uar::send_doorbell, doorbell);
    });
}

Result<> QueuePair::post_receives(const ib_recv_wr* request, const ib_recv_wr** refused)
{
    const auto write = [this](u32 counter, const ib_recv_wr& one) {
        receives.id(counter) = one.wr_id;
        write_scatter_list(receives.at<prm::DataSegment>(counter), receives.max_segments, one);
        return Result<>{};
    };
    return post(receives, request, refused, write, [this](u32 head) {
        publish_receives(memory_.record, head);
        if (card_.chip.halted()) [[unlikely]]
            CompletionQueue::of(core().recv_cq).notify_flush();
    });
}

} // namespace cmxx::hermon::verbs
