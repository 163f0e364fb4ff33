// SPDX-License-Identifier: GPL-2.0
/// The commands that move a QP between states, and the fields that each takes from its mailbox.
#include "card/queue_pair.hpp"

#include "card/hca.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

using prm::Command;
using prm::QpContext;
using enum prm::QpState;
namespace optional = prm::optional;

/// Fields that only a transition which requires them can set.
constexpr u32 peer = 1U << 31;

struct Transition {
    Command command;
    prm::QpState from;
    prm::QpState to;
    u32 required;
};

constexpr Transition transitions[] = {
    {Command::qp_init_to_init, init, init, 0},
    {Command::qp_init_to_rtr, init, ready_to_receive,
     peer | optional::path | optional::schedule | optional::rnr_timer | optional::responder_reads},
    {Command::qp_rtr_to_rts, ready_to_receive, ready_to_send,
     optional::ack_timeout | optional::retry_count | optional::rnr_retry_count |
         optional::requester_reads},
    {Command::qp_rts_to_rts, ready_to_send, ready_to_send, 0},
    {Command::qp_sqe_to_rts, send_error, ready_to_send, 0},
    {Command::qp_rts_to_sqd, ready_to_send, send_draining, 0},
    {Command::qp_sqd_to_sqd, send_drained, send_drained, 0},
    {Command::qp_sqd_to_rts, send_drained, ready_to_send, 0},
};

template <class Field> void copy(Field& to, const Field& from)
{
    to = +from;
}

void copy_peer(QpContext& to, const QpContext& from)
{
    insist(from.mtu >= 1 && from.mtu <= mtu_capability, Violation::format, "there is no MTU {}",
           from.mtu);
    copy(to.mtu, from.mtu);
    copy(to.log_max_message, from.log_max_message);
    copy(to.remote_qpn, from.remote_qpn);
}

/// Three of a path's fields have bits of their own.
void copy_path(QpContext& to, const QpContext& from)
{
    prm::Path path = from.path;
    copy(path.p_key_index, to.path.p_key_index);
    copy(path.ack_timeout, to.path.ack_timeout);
    copy(path.schedule, to.path.schedule);
    prm::overwrite(to.path, path);
}

using To = QpContext&;
using From = const QpContext&;

constexpr std::pair<u32, void (*)(To, From)> fields[] = {
    {peer, copy_peer},
    {optional::path, copy_path},
    {optional::alternate_path,
     [](To to, From from) { prm::overwrite(to.alternate_path, from.alternate_path); }},
    {optional::allow_read, [](To to, From from) { copy(to.allow_read, from.allow_read); }},
    {optional::allow_atomic, [](To to, From from) { copy(to.allow_atomic, from.allow_atomic); }},
    {optional::allow_write, [](To to, From from) { copy(to.allow_write, from.allow_write); }},
    {optional::p_key_index,
     [](To to, From from) { copy(to.path.p_key_index, from.path.p_key_index); }},
    {optional::q_key, [](To to, From from) { to.q_key = from.q_key; }},
    {optional::rnr_timer, [](To to, From from) { copy(to.rnr_timer, from.rnr_timer); }},
    {optional::requester_reads,
     [](To to, From from) { copy(to.log_requester_reads, from.log_requester_reads); }},
    {optional::responder_reads,
     [](To to, From from) { copy(to.log_responder_reads, from.log_responder_reads); }},
    {optional::migration,
     [](To to, From from) { to.migration = prm::MigrationState{from.migration}; }},
    {optional::retry_count, [](To to, From from) { copy(to.retry_count, from.retry_count); }},
    {optional::rnr_retry_count,
     [](To to, From from) { copy(to.rnr_retry_count, from.rnr_retry_count); }},
    {optional::ack_timeout,
     [](To to, From from) { copy(to.path.ack_timeout, from.path.ack_timeout); }},
    {optional::schedule, [](To to, From from) { copy(to.path.schedule, from.path.schedule); }},
};

} // namespace

void QueuePair::modify(Command command, const prm::QpMailbox& mailbox, bool report_drained)
{
    const Transition& transition = *std::ranges::find(transitions, command, &Transition::command);
    insist(state() == transition.from, Violation::state, "QP {:#x} is in state {}, not {}", number,
           name_of(state()), name_of(transition.from));

    QpContext next = context;
    for (const auto& [bit, apply] : fields) {
        if (bit & (transition.required | (mailbox.optional & ~peer)))
            apply(next, mailbox.context);
    }
    insist(next.log_responder_reads <= hca.parameters.responder_resources.log_entries,
           Verdict{Violation::bounds, prm::Status::exceeds_limit},
           "INIT_HCA left no room for 2^{} reads", next.log_responder_reads);
    next.state = transition.to;
    prm::overwrite(context, next);

    if (command == Command::qp_init_to_rtr)
        responder.start_at(mailbox.context.next_receive_psn);
    if (command == Command::qp_rtr_to_rts)
        requester.start_at(mailbox.context.next_send_psn);
    if (command == Command::qp_rts_to_sqd)
        report_drained_ = report_drained;
    if (requester.is_idle())
        on_send_queue_idle();
    if (transition.from == send_drained)
        requester.resume();
}

} // namespace cmxx::sim
