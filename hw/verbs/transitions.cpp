// SPDX-License-Identifier: GPL-2.0
/// A QP's states, and the commands that lead from one to the next.
#include "hw/verbs/device.hpp"
#include "hw/verbs/qp.hpp"
#include "hw/verbs/send_wqe.hpp"

namespace cmxx::hermon::verbs {
namespace {

using prm::Command;

constexpr struct {
    ib_qp_state from;
    ib_qp_state to;
    Command command;
} transitions[] = {
    {IB_QPS_RESET, IB_QPS_INIT, Command::qp_reset_to_init},
    {IB_QPS_INIT, IB_QPS_RTR, Command::qp_init_to_rtr},
    {IB_QPS_RTR, IB_QPS_RTS, Command::qp_rtr_to_rts},
    {IB_QPS_RTS, IB_QPS_RTS, Command::qp_rts_to_rts},
    {IB_QPS_RTS, IB_QPS_SQD, Command::qp_rts_to_sqd},
    {IB_QPS_SQD, IB_QPS_SQD, Command::qp_sqd_to_sqd},
    {IB_QPS_SQD, IB_QPS_RTS, Command::qp_sqd_to_rts},
    {IB_QPS_SQE, IB_QPS_RTS, Command::qp_sqe_to_rts},
};

/// By prm::QpState.
constexpr ib_qp_state states[] = {IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS,
                                  IB_QPS_SQE,   IB_QPS_SQD,  IB_QPS_ERR, IB_QPS_SQD};

Result<Command> command_for(ib_qp_state from, ib_qp_state to)
{
    for (const auto& transition : transitions) {
        if (transition.from == from && transition.to == to)
            return transition.command;
    }
    return Error{EINVAL};
}

prm::QpState card_state(ib_qp_state state)
{
    u8 index = 0;
    while (states[index] != state)
        ++index;
    return prm::QpState{index};
}

} // namespace

Result<> QueuePair::advance(ib_qp_state from, ib_qp_state to, const ib_qp_attr& wanted, int mask)
{
    Settings next = TRY(settings_after(wanted, mask));
    // A QP in INIT does nothing with these attributes, and the step to RTR can carry them all.
    if (from == IB_QPS_INIT && to == IB_QPS_INIT) {
        TRY(require(!card_.chip.halted(), EIO));
        settings_ = next;
        return {};
    }

    prm::QpMailbox mailbox{};
    describe(next, mailbox.context);
    TRY(encode(next.port, wanted, mask, mailbox.context));
    mailbox.context.state = card_state(to);
    mailbox.optional = std::exchange(next.unsent, 0);
    if (from == IB_QPS_SQD && mask & IB_QP_PORT)
        mailbox.optional = mailbox.optional | prm::optional::schedule;

    prm::QpModifier modifier{};
    modifier.qpn = number_;
    modifier.report_drained = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && wanted.en_sqd_async_notify;
    TRY(card_.commands.run({.opcode = TRY(command_for(from, to)),
                            .modifier = std::bit_cast<Be32>(modifier),
                            .input = bytes_of(mailbox)}));
    settings_ = next;
    state_ = to;

    if (core().qp_type == IB_QPT_SMI && to == IB_QPS_RTR) {
        TRY(card_.ports.start(settings_.port));
        port_started_ = true;
    }
    return {};
}

void QueuePair::stop_port()
{
    if (std::exchange(port_started_, false))
        card_.ports.stop(settings_.port);
}

/// The kernel's consumers wait for the flush whatever this returns, so for them it cannot fail.
Result<> QueuePair::enter_error()
{
    stop_port();
    const Request request{.opcode = Command::qp_to_error, .modifier = number_};
    if (is_kernels_)
        card_.commands.take_back(request);
    else
        TRY(card_.commands.run(request));
    state_ = IB_QPS_ERR;
    if (card_.chip.halted())
        report_last_receive();
    return {};
}

void QueuePair::leave_card()
{
    if (std::exchange(state_, IB_QPS_RESET) == IB_QPS_RESET)
        return;
    stop_port();
    card_.commands.take_back({.opcode = Command::qp_to_reset,
                              .modifier = number_,
                              .variant = prm::modifier::reset_without_output});
    if (is_kernels_) {
        CompletionQueue::of(core().send_cq).purge(sends, number_);
        CompletionQueue::of(core().recv_cq).purge(receives, number_);
    }
}

/// Makes it as good as new. libmlx4 does that for a process's rings.
void QueuePair::reset()
{
    leave_card();
    settings_ = {.port = settings_.port};
    last_receive_reported_.store(false);
    if (!is_kernels_)
        return;
    blank_send_ring(sends);
    if (shape_.has_receive)
        publish_receives(memory_.record, 0);
}

Result<> QueuePair::modify(ib_qp_attr* wanted, int mask, ib_udata*)
{
    TRY(require(!(mask & ~STANDARD_QP_ATTRIBUTES), EOPNOTSUPP));
    const auto guard = modifying_.lock();
    // A caller may name the state only on the way to RTS, and then the card checks it.
    const ib_qp_state from = mask & IB_QP_CUR_STATE ? wanted->cur_qp_state : state_;
    const ib_qp_state to = mask & IB_QP_STATE ? wanted->qp_state : from;
    TRY(require(
        from <= IB_QPS_ERR && to <= IB_QPS_ERR &&
            ib_modify_qp_is_ok(from, to, core().qp_type, static_cast<ib_qp_attr_mask>(mask)),
        EINVAL));

    if (!one_of(to, IB_QPS_RESET, IB_QPS_ERR))
        return advance(from, to, *wanted, mask);
    if (to == state_)
        return {};
    if (to == IB_QPS_ERR)
        return enter_error();
    reset();
    return {};
}

Result<> QueuePair::query(ib_qp_attr* attributes, int, ib_qp_init_attr* creation)
{
    *attributes = {};
    const auto guard = modifying_.lock();
    attributes->port_num = settings_.port;
    attributes->pkey_index = settings_.p_key_index;
    ib_qp_state state = state_;
    if (state != IB_QPS_RESET && card_.chip.halted()) {
        state = IB_QPS_ERR;
    } else if (state != IB_QPS_RESET) {
        prm::QpMailbox mailbox;
        TRY(card_.commands.run(
            {.opcode = Command::query_qp, .modifier = number_, .output = room_in(mailbox)}));
        const u8 reported = number<prm::QpState>(mailbox.context.state);
        TRY(require(reported && reported < std::size(states), EIO));
        state = states[reported];
        decode(mailbox.context, is_connected() && state != IB_QPS_INIT, *attributes);
        // The way out of SQE starts from here. ERR is left for modify() to be sure of.
        if (state == IB_QPS_SQE)
            state_ = state;
    }

    attributes->qp_state = attributes->cur_qp_state = state;
    attributes->qkey = settings_.q_key;
    attributes->qp_access_flags = settings_.access;
    attributes->cap = creation->cap = capacity_;
    creation->sq_sig_type = signals_all_ ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
    creation->create_flags = blocks_loopback_ ? +IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK : 0;
    return {};
}

} // namespace cmxx::hermon::verbs
