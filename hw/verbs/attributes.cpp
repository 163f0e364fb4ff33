// SPDX-License-Identifier: GPL-2.0
/// A QP's attributes, as the card's context holds them.
#include "hw/verbs/address.hpp"
#include "hw/verbs/device.hpp"
#include "hw/verbs/qp.hpp"
#include "hw/verbs/srq.hpp"

namespace cmxx::hermon::verbs {
namespace {

namespace optional = prm::optional;

constexpr u8 log_packets_per_ack_request = 8;
constexpr u8 no_counter = 0xff;
/// The values that real cards are known to work with. The first is above the largest MTU.
constexpr u8 log_longest_datagram = 13;
constexpr u8 log_longest_raw_packet = 11;

constexpr u32 rights = optional::allow_read | optional::allow_write | optional::allow_atomic;

constexpr std::pair<int, u32> optional_parts[] = {
    {IB_QP_ACCESS_FLAGS, rights},
    {IB_QP_PKEY_INDEX, optional::p_key_index},
    {IB_QP_QKEY, optional::q_key},
    {IB_QP_AV, optional::path | optional::schedule},
    {IB_QP_TIMEOUT, optional::ack_timeout},
    {IB_QP_RETRY_CNT, optional::retry_count},
    {IB_QP_RNR_RETRY, optional::rnr_retry_count},
    {IB_QP_MAX_QP_RD_ATOMIC, optional::requester_reads},
    {IB_QP_ALT_PATH, optional::alternate_path},
    {IB_QP_MIN_RNR_TIMER, optional::rnr_timer},
    {IB_QP_MAX_DEST_RD_ATOMIC, optional::responder_reads | rights},
    {IB_QP_PATH_MIG_STATE, optional::migration},
};

/// By ib_mig_state.
constexpr std::array migration_states{prm::MigrationState::migrated, prm::MigrationState::rearm,
                                      prm::MigrationState::armed};

u32 optional_parts_in(int mask)
{
    u32 parts = 0;
    for (const auto& [attribute, part] : optional_parts)
        parts |= mask & attribute ? part : 0;
    return parts;
}

void schedule(prm::Path& path, u32 port, u8 base = prm::Path::data_schedule)
{
    path.schedule = base;
    path.port_index = port - 1;
}

Result<> encode_alternate(Device& device, const ib_qp_attr& wanted, prm::Path& path)
{
    schedule(path, wanted.alt_port_num);
    TRY(encode_route(device, wanted.alt_port_num, wanted.alt_ah_attr, path));
    TRY(require(wanted.alt_pkey_index < device.port(wanted.alt_port_num).p_key_count(), EINVAL));
    path.p_key_index = wanted.alt_pkey_index;
    return set_exactly(path.ack_timeout, wanted.alt_timeout);
}

} // namespace

Result<QueuePair::Settings> QueuePair::settings_after(const ib_qp_attr& wanted, int mask) const
{
    Settings next = settings_;
    if (mask & IB_QP_PORT)
        next.port = wanted.port_num;
    else if (mask & IB_QP_AV && state_ != IB_QPS_INIT) // the path may have migrated since
        next.port = wanted.ah_attr.port_num;
    if (mask & IB_QP_PKEY_INDEX)
        next.p_key_index = wanted.pkey_index;
    if (mask & IB_QP_QKEY)
        next.q_key = wanted.qkey;
    if (mask & IB_QP_ACCESS_FLAGS)
        next.access = wanted.qp_access_flags;
    if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
        next.responder_reads = wanted.max_dest_rd_atomic;
    next.unsent |= optional_parts_in(mask);

    TRY(require(device_.has_port(next.port) &&
                    next.p_key_index < device_.port(next.port).p_key_count() &&
                    next.responder_reads <= device_.limits.max_qp_rd_atom,
                EINVAL));
    return next;
}

/// What every transition carries. The card takes from it what that one needs.
void QueuePair::describe(const Settings& settings, prm::QpContext& context)
{
    ib_qp& qp = core();
    context.service = service_;
    context.migration = prm::MigrationState::migrated;
    context.qpn = number_;
    context.pd = ProtectionDomain::of(qp.pd).number();
    context.uar = uar_;
    context.send_cqn = CompletionQueue::of(qp.send_cq).number();
    context.receive_cqn = CompletionQueue::of(qp.recv_cq).number();
    context.may_use_reserved_lkey = is_kernels_;
    context.may_fast_register = is_kernels_;
    context.log_ack_request_interval = log_packets_per_ack_request;

    prm::overwrite(context.pages, placement_.pages);
    context.doorbell_record = placement_.doorbell_record;
    context.no_prefetch = no_prefetch_;
    context.log_send_wqes = shape_.send.log_entries;
    context.log_send_stride = shape_.send.log_stride - prm::log_stride_unit;
    if (qp.srq) {
        context.has_srq = 1;
        context.no_credits = 1;
        context.srqn = SharedQueue::of(qp.srq).number();
    } else {
        context.log_receive_wqes = shape_.receive.log_entries;
        context.log_receive_stride = shape_.receive.log_stride - prm::log_stride_unit;
    }
    if (!is_connected()) {
        context.mtu = IB_MTU_4096;
        context.log_max_message =
            service_ == prm::Service::ud ? log_longest_datagram : log_longest_raw_packet;
    }

    schedule(context.path, settings.port,
             qp.qp_type == IB_QPT_SMI ? prm::Path::qp0_schedule : prm::Path::data_schedule);
    context.path.counter_index = no_counter;
    context.path.p_key_index = settings.p_key_index;
    context.q_key = settings.q_key;
    // The context cannot say that there is room for no reads.
    const int allowed = settings.access & (settings.responder_reads ? ~0 : +IB_ACCESS_REMOTE_WRITE);
    context.log_responder_reads = log_to_hold(settings.responder_reads);
    context.allow_read = bool(allowed & IB_ACCESS_REMOTE_READ);
    context.allow_write = bool(allowed & IB_ACCESS_REMOTE_WRITE);
    context.allow_atomic = bool(allowed & IB_ACCESS_REMOTE_ATOMIC);
}

/// The attributes that only the card remembers.
Result<> QueuePair::encode(u32 port, const ib_qp_attr& wanted, int mask, prm::QpContext& context)
{
    if (mask & IB_QP_AV)
        TRY(encode_route(device_, port, wanted.ah_attr, context.path));
    if (mask & IB_QP_ALT_PATH)
        TRY(encode_alternate(device_, wanted, context.alternate_path));
    if (mask & IB_QP_PATH_MIG_STATE) {
        TRY(require(wanted.path_mig_state < migration_states.size(), EINVAL));
        context.migration = migration_states[wanted.path_mig_state];
    }
    if (mask & IB_QP_PATH_MTU) {
        TRY(require(wanted.path_mtu >= IB_MTU_256 && wanted.path_mtu <= IB_MTU_4096, EINVAL));
        context.mtu = wanted.path_mtu;
        context.log_max_message = u8{device_.card.capabilities.log_max_message};
    }
    if (mask & IB_QP_MAX_QP_RD_ATOMIC) {
        TRY(require(wanted.max_rd_atomic <= device_.limits.max_qp_init_rd_atom, EINVAL));
        context.log_requester_reads = log_to_hold(wanted.max_rd_atomic);
    }

    const auto copy = [mask](int attribute, auto& field, u32 value) {
        return mask & attribute ? set_exactly(field, value) : Result<>{};
    };
    TRY(copy(IB_QP_DEST_QPN, context.remote_qpn, wanted.dest_qp_num));
    TRY(copy(IB_QP_SQ_PSN, context.next_send_psn, wanted.sq_psn));
    TRY(copy(IB_QP_RQ_PSN, context.next_receive_psn, wanted.rq_psn));
    TRY(copy(IB_QP_TIMEOUT, context.path.ack_timeout, wanted.timeout));
    TRY(copy(IB_QP_RETRY_CNT, context.retry_count, wanted.retry_cnt));
    TRY(copy(IB_QP_RNR_RETRY, context.rnr_retry_count, wanted.rnr_retry));
    return copy(IB_QP_MIN_RNR_TIMER, context.rnr_timer, wanted.min_rnr_timer);
}

void QueuePair::decode(const prm::QpContext& context, bool has_paths, ib_qp_attr& attributes)
{
    attributes.sq_draining = context.state == prm::QpState::send_draining;
    attributes.path_mtu = static_cast<ib_mtu>(+context.mtu);
    for (size_t state = 0; state < migration_states.size(); ++state) {
        if (migration_states[state] == context.migration)
            attributes.path_mig_state = static_cast<ib_mig_state>(state);
    }
    attributes.dest_qp_num = context.remote_qpn;
    attributes.sq_psn = context.next_send_psn;
    attributes.rq_psn = context.next_receive_psn;
    attributes.timeout = context.path.ack_timeout;
    attributes.retry_cnt = context.retry_count;
    attributes.rnr_retry = context.rnr_retry_count;
    attributes.min_rnr_timer = context.rnr_timer;
    attributes.max_rd_atomic = 1U << context.log_requester_reads;
    attributes.max_dest_rd_atomic = 1U << context.log_responder_reads;
    if (!has_paths)
        return;

    const prm::Path& alternate = context.alternate_path;
    attributes.port_num = context.path.port_index + 1;
    attributes.pkey_index = context.path.p_key_index;
    attributes.ah_attr = decode_route(attributes.port_num, context.path);
    attributes.alt_port_num = alternate.port_index + 1;
    attributes.alt_ah_attr = decode_route(attributes.alt_port_num, alternate);
    attributes.alt_pkey_index = alternate.p_key_index;
    attributes.alt_timeout = alternate.ack_timeout;
}

} // namespace cmxx::hermon::verbs
