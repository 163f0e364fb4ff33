// SPDX-License-Identifier: GPL-2.0
/// Completions for the kernel: from the card, or made up after it has failed.
#include "hw/verbs/device.hpp"
#include "hw/verbs/qp.hpp"
#include "hw/verbs/srq.hpp"

namespace cmxx::hermon::verbs {
namespace {

using prm::ReceiveOpcode;
using prm::SendOpcode;
using prm::Syndrome;

constexpr std::pair<Syndrome, ib_wc_status> statuses[] = {
    {Syndrome::flushed, IB_WC_WR_FLUSH_ERR},
    {Syndrome::local_length, IB_WC_LOC_LEN_ERR},
    {Syndrome::local_operation, IB_WC_LOC_QP_OP_ERR},
    {Syndrome::local_protection, IB_WC_LOC_PROT_ERR},
    {Syndrome::window_bind, IB_WC_MW_BIND_ERR},
    {Syndrome::bad_response, IB_WC_BAD_RESP_ERR},
    {Syndrome::local_access, IB_WC_LOC_ACCESS_ERR},
    {Syndrome::remote_invalid_request, IB_WC_REM_INV_REQ_ERR},
    {Syndrome::remote_access, IB_WC_REM_ACCESS_ERR},
    {Syndrome::remote_operation, IB_WC_REM_OP_ERR},
    {Syndrome::retries_exceeded, IB_WC_RETRY_EXC_ERR},
    {Syndrome::rnr_retries_exceeded, IB_WC_RNR_RETRY_EXC_ERR},
    {Syndrome::remote_aborted, IB_WC_REM_ABORT_ERR},
};

ib_wc_status status_of(Syndrome syndrome)
{
    for (const auto& [known, status] : statuses) {
        if (known == syndrome)
            return status;
    }
    return IB_WC_GENERAL_ERR;
}

struct alignas(u32) Meaning {
    u8 opcode;
    u8 flags = 0;
    u8 length = 0; ///< where the card gives none
};

/// For each value of a completion's five bits of opcode.
template <class Opcode, size_t Count>
constexpr auto by_opcode(const std::pair<Opcode, Meaning> (&rows)[Count])
{
    std::array<Meaning, 32> table{};
    for (const auto& [opcode, meaning] : rows)
        table[number(opcode)] = meaning;
    return table;
}

constexpr auto sends = by_opcode<SendOpcode>({
    {SendOpcode::send, {IB_WC_SEND}},
    {SendOpcode::send_with_immediate, {IB_WC_SEND, IB_WC_WITH_IMM}},
    {SendOpcode::send_with_invalidate, {IB_WC_SEND}},
    {SendOpcode::write, {IB_WC_RDMA_WRITE}},
    {SendOpcode::write_with_immediate, {IB_WC_RDMA_WRITE, IB_WC_WITH_IMM}},
    {SendOpcode::read, {IB_WC_RDMA_READ}},
    {SendOpcode::compare_and_swap, {IB_WC_COMP_SWAP, 0, sizeof(u64)}},
    {SendOpcode::fetch_and_add, {IB_WC_FETCH_ADD, 0, sizeof(u64)}},
    {SendOpcode::fast_register, {IB_WC_REG_MR}},
    {SendOpcode::local_invalidate, {IB_WC_LOCAL_INV}},
});

constexpr auto receives = by_opcode<ReceiveOpcode>({
    {ReceiveOpcode::send, {IB_WC_RECV}},
    {ReceiveOpcode::send_with_immediate, {IB_WC_RECV, IB_WC_WITH_IMM}},
    {ReceiveOpcode::send_with_invalidate, {IB_WC_RECV, IB_WC_WITH_INVALIDATE}},
    {ReceiveOpcode::write_with_immediate, {IB_WC_RECV_RDMA_WITH_IMM, IB_WC_WITH_IMM}},
});

void describe_source(const prm::Cqe& entry, ib_wc& out)
{
    if (out.wc_flags & IB_WC_WITH_INVALIDATE)
        out.ex.invalidate_rkey = entry.invalidated_key;
    else
        out.ex.imm_data = entry.immediate.raw();
    if (entry.has_grh)
        out.wc_flags |= IB_WC_GRH;
    out.src_qp = entry.source_qpn;
    out.slid = entry.source_lid;
    out.sl = entry.service_level;
    out.dlid_path_bits = entry.path_bits;
    out.pkey_index = entry.p_key_index;
}

} // namespace

/// The rest of the entry may be read only after a dma_rmb().
bool CompletionQueue::is_written(u32 counter) const
{
    return prm::is_written(entry(counter).owner, counter, shape_.log_entries);
}

void CompletionQueue::consume_up_to(u32 counter)
{
    consumer_.store(counter);
    decltype(prm::CqDoorbellRecord::consumer_counter) word{};
    word = counter;
    memory_.record.store(word);
}

/// A QP purges its completions under the lock before it goes, so whichever is found here stays.
bool CompletionQueue::report(const prm::Cqe& entry, ib_wc& out)
{
    auto* qp = static_cast<QueuePair*>(card_.qp_directory.find(entry.qpn));
    if (!qp) [[unlikely]]
        return false;

    const bool is_send = entry.is_send;
    out.qp = &qp->core();
    if (is_send)
        out.wr_id = qp->sends.retire(widen_counter(qp->sends.tail.load(), entry.wqe_counter));
    else if (out.qp->srq)
        out.wr_id = SharedQueue::of(out.qp->srq).retire(entry.wqe_counter);
    else
        out.wr_id = qp->receives.retire(qp->receives.tail.load());

    if (entry.special == prm::SpecialCompletion::error) [[unlikely]] {
        out.status = status_of(entry.syndrome);
        out.vendor_err = entry.vendor_syndrome;
        return true;
    }
    const Meaning meaning =
        (is_send ? sends : receives)[cmxx::number<SendOpcode>(entry.send_opcode)];
    out.status = IB_WC_SUCCESS;
    out.opcode = static_cast<ib_wc_opcode>(meaning.opcode);
    out.wc_flags = meaning.flags;
    out.byte_len = meaning.length ? meaning.length : u32{entry.byte_count};
    if (!is_send)
        describe_source(entry, out);
    return true;
}

[[gnu::flatten]] int CompletionQueue::poll(int most, ib_wc* out)
{
    const auto guard = lock_.lock();
    // Asked first, so that nothing that the card wrote is overtaken by a flush.
    const bool failed = card_.chip.halted();
    const u32 first = consumer_.load();
    u32 counter = first;
    int count = 0;
    for (; count < most && is_written(counter); ++counter) {
        const prm::Cqe& written = entry(counter);
        dma_rmb();
        count += report(written, out[count]);
    }
    if (counter != first) {
        dma_rmb(); // before the card may write there again
        consume_up_to(counter);
    }
    if (failed && count < most) [[unlikely]]
        count += flush({out + count, out + most});
    return count;
}

/// The card raises an event for completions that are already there, so none is ever missed.
Result<> CompletionQueue::arm(ib_cq_notify_flags flags)
{
    const RcuSection until_rung;
    armed_.store(true);
    if (card_.chip.halted()) [[unlikely]] {
        notify_flush();
        return {};
    }

    const bool any = (flags & IB_CQ_SOLICITED_MASK) != IB_CQ_SOLICITED;
    const u32 counter = consumer_.load();
    prm::CqDoorbell doorbell{};
    doorbell.sequence = events_.load() + 1;
    doorbell.notify = any ? prm::Notify::next : prm::Notify::solicited;
    doorbell.cqn = number();
    doorbell.consumer_counter = counter;

    prm::CqDoorbellRecord record{};
    record.arm_sequence = u8{doorbell.sequence};
    record.arm_notify = prm::Notify{doorbell.notify};
    record.arm_counter = counter;
    memory_.record.store(record.arm_counter,
                         __builtin_offsetof(prm::CqDoorbellRecord, arm_counter));
    card_.doorbells.write(prm::uar::cq_doorbell, doorbell);
    return {};
}

void CompletionQueue::attach(WorkRing& ring)
{
    const auto guard = lock_.lock();
    rings_.push_back(ring);
}

void CompletionQueue::detach(WorkRing& ring)
{
    const auto guard = lock_.lock();
    ring.on_cq.unlink();
}

void CompletionQueue::purge(WorkRing& ring, u32 qpn)
{
    const auto guard = lock_.lock();
    ring.head.store(0);
    ring.tail.store(0);

    const u32 first = consumer_.load();
    u32 end = first;
    while (end - first < shape_.entries() && is_written(end))
        ++end;
    dma_rmb();

    const auto is_the_qps = [&](const prm::Cqe& written) {
        if (written.qpn != qpn)
            return false;
        if (!written.is_send && ring.qp.srq)
            SharedQueue::of(ring.qp.srq).retire(written.wqe_counter);
        return true;
    };
    const u32 kept = remove_completions(
        first, end, [this](u32 counter) -> prm::Cqe& { return entry(counter); }, is_the_qps);
    dma_wmb();
    consume_up_to(kept);
}

[[gnu::cold, gnu::noinline]] int CompletionQueue::flush(std::span<ib_wc> out)
{
    size_t count = 0;
    for (WorkRing& ring : rings_) {
        for (; count < out.size() && !ring.empty(); ++count) {
            out[count] = {};
            out[count].wr_id = ring.retire(ring.tail.load());
            out[count].status = IB_WC_WR_FLUSH_ERR;
            out[count].qp = &ring.qp;
        }
    }
    return static_cast<int>(count);
}

bool CompletionQueue::has_unreported()
{
    const auto guard = lock_.lock();
    for (const WorkRing& ring : rings_) {
        if (!ring.empty())
            return true;
    }
    return is_written(consumer_.load());
}

void CompletionQueue::on_failure()
{
    notify_flush();
    const auto guard = lock_.lock();
    for (WorkRing& ring : rings_)
        QueuePair::of(&ring.qp).report_last_receive();
}

void CompletionQueue::notify_flush()
{
    device_.handlers.queue(flush_notice_);
}

void CompletionQueue::run_flush_notice()
{
    if (!has_unreported() || !armed_.exchange(false))
        return;
    // Handlers expect an interrupt, whose end runs the softirqs that they raise.
    local_bh_disable();
    call_handler();
    local_bh_enable();
}

} // namespace cmxx::hermon::verbs
