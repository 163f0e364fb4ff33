// SPDX-License-Identifier: GPL-2.0
/// The commands that hand queues, regions and multicast groups to the card, and take them back.
#include "card/firmware.hpp"

namespace cmxx::sim {
namespace {

using prm::Command;

bool wants_context(const Call& call)
{
    return !(call.variant() & prm::modifier::disable_without_output);
}

template <auto Table, class Context> void enable(Call& call)
{
    (call.hca().*Table).add(call.hca(), call.index(), call.input<Context>());
}

template <auto Table> void query(Call& call)
{
    call.output((call.hca().*Table).get(call.index())->query());
}

template <auto Table> void disable(Call& call)
{
    if (wants_context(call))
        query<Table>(call);
    (call.hca().*Table).remove(call.index());
}

void enable_mpt(Call& call)
{
    call.hca().protection.enable(call.index(), call.input<prm::Mpt>());
}

void query_mpt(Call& call)
{
    call.output(call.hca().protection.query(call.index()));
}

void disable_mpt(Call& call)
{
    if (wants_context(call))
        query_mpt(call);
    call.hca().protection.disable(call.index());
}

void write_mtt(Call& call)
{
    const u64 size = sizeof(prm::MttWrite) + u64{call.index()} * sizeof(prm::Mtt);
    insist(size <= prm::mailbox_size, Violation::format, "a mailbox cannot hold {} MTTs",
           call.index());
    std::vector<u8> mailbox(size);
    call.input(mailbox);
    call.hca().protection.write_mtts(call.input<prm::MttWrite>().mtt_offset,
                                     Bytes(mailbox).subspan(sizeof(prm::MttWrite)));
}

void map_events(Call& call)
{
    const auto modifier = call.index_as<prm::MapEventsModifier>();
    call.hca().map_events(call.command.input, modifier.eqn, !modifier.unmap);
}

void modify_cq(Call& call)
{
    CompletionQueue& queue = *call.hca().cqs.get(call.index());
    if (call.variant() == prm::modifier::cq_resize)
        queue.resize(call.input<prm::CqContext>());
    else if (call.variant() == prm::modifier::cq_moderate)
        queue.moderate(call.input<prm::CqContext>());
    else
        refuse(Violation::format, "change {} is not modelled", call.variant());
}

u32 qpn_of(const Call& call)
{
    return call.index_as<prm::QpModifier>().qpn;
}

void start_qp(Call& call)
{
    Hca& hca = call.hca();
    if (const QueuePair* qp = hca.qps.find(qpn_of(call)))
        refuse(Violation::state, "QP {:#x} is in state {}, not RESET", qp->number,
               name_of(qp->state()));
    hca.qps.add(hca, qpn_of(call), call.input<prm::QpMailbox>().context);
}

void modify_qp(Call& call)
{
    call.hca()
        .active_qp(qpn_of(call))
        .modify(call.command.control.opcode, call.input<prm::QpMailbox>(),
                call.index_as<prm::QpModifier>().report_drained);
}

void query_qp(Call& call)
{
    const Hca& hca = call.hca();
    hca.qps.locate(qpn_of(call));
    const QueuePair* qp = hca.qps.find(qpn_of(call));
    call.output(prm::QpMailbox{{}, {}, qp ? qp->query() : prm::QpContext{}});
}

void reset_qp(Call& call)
{
    Hca& hca = call.hca();
    hca.qps.locate(qpn_of(call));
    if (!(call.variant() & prm::modifier::reset_without_output))
        query_qp(call);
    if (QueuePair* qp = hca.qps.find(qpn_of(call))) {
        qp->settle();
        hca.qps.remove(qp->number);
    }
}

void read_group(Call& call)
{
    std::vector<u8> entry(call.hca().groups.entry_size());
    call.hca().groups.read(call.index(), entry);
    call.output_bytes(entry);
}

void write_group(Call& call)
{
    std::vector<u8> entry(call.hca().groups.entry_size());
    call.input(entry);
    call.hca().groups.write(call.index(), entry);
}

constexpr CommandHandler handlers[] = {
    {Command::enable_mpt, "SW2HW_MPT", enable_mpt},
    {Command::query_mpt, "QUERY_MPT", query_mpt},
    {Command::disable_mpt, "HW2SW_MPT", disable_mpt},
    {Command::write_mtt, "WRITE_MTT", write_mtt},
    // The model caches no translation.
    {Command::sync_translations, "SYNC_TPT", [](Call&) {}},

    {Command::map_events, "MAP_EQ", map_events},
    {Command::enable_eq, "SW2HW_EQ", enable<&Hca::eqs, prm::EqContext>},
    {Command::query_eq, "QUERY_EQ", query<&Hca::eqs>},
    {Command::disable_eq, "HW2SW_EQ", disable<&Hca::eqs>},

    {Command::enable_cq, "SW2HW_CQ", enable<&Hca::cqs, prm::CqContext>},
    {Command::query_cq, "QUERY_CQ", query<&Hca::cqs>},
    {Command::disable_cq, "HW2SW_CQ", disable<&Hca::cqs>},
    {Command::modify_cq, "MODIFY_CQ", modify_cq},

    {Command::enable_srq, "SW2HW_SRQ", enable<&Hca::srqs, prm::SrqContext>},
    {Command::query_srq, "QUERY_SRQ", query<&Hca::srqs>},
    {Command::disable_srq, "HW2SW_SRQ", disable<&Hca::srqs>},
    {Command::arm_srq, "ARM_SRQ",
     [](Call& call) { call.hca().srqs.get(call.index())->arm(call.command.input); }},

    {Command::configure_special_qps, "CONF_SPECIAL_QP",
     [](Call& call) { call.hca().configure_special_qps(call.index()); }},
    {Command::qp_reset_to_init, "RST2INIT_QP", start_qp},
    {Command::qp_init_to_init, "INIT2INIT_QP", modify_qp},
    {Command::qp_init_to_rtr, "INIT2RTR_QP", modify_qp},
    {Command::qp_rtr_to_rts, "RTR2RTS_QP", modify_qp},
    {Command::qp_rts_to_rts, "RTS2RTS_QP", modify_qp},
    {Command::qp_sqe_to_rts, "SQERR2RTS_QP", modify_qp},
    {Command::qp_rts_to_sqd, "RTS2SQD_QP", modify_qp},
    {Command::qp_sqd_to_sqd, "SQD2SQD_QP", modify_qp},
    {Command::qp_sqd_to_rts, "SQD2RTS_QP", modify_qp},
    {Command::qp_to_error, "2ERR_QP",
     [](Call& call) { call.hca().active_qp(qpn_of(call)).enter_error(); }},
    {Command::qp_to_reset, "2RST_QP", reset_qp},
    {Command::query_qp, "QUERY_QP", query_qp},

    {Command::read_group, "READ_MCG", read_group},
    {Command::write_group, "WRITE_MCG", write_group},
    {Command::hash_group, "MGID_HASH",
     [](Call& call) { call.result = call.hca().groups.hash(call.input<Gid>()); }},
};

} // namespace

std::span<const CommandHandler> resource_commands()
{
    return handlers;
}

} // namespace cmxx::sim
