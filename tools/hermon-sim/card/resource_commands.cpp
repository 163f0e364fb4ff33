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
    {Command::enable_mpt, enable_mpt},
    {Command::query_mpt, query_mpt},
    {Command::disable_mpt, disable_mpt},
    {Command::write_mtt, write_mtt},
    // The model caches no translation.
    {Command::sync_translations, [](Call&) {}},

    {Command::map_events, map_events},
    {Command::enable_eq, enable<&Hca::eqs, prm::EqContext>},
    {Command::query_eq, query<&Hca::eqs>},
    {Command::disable_eq, disable<&Hca::eqs>},

    {Command::enable_cq, enable<&Hca::cqs, prm::CqContext>},
    {Command::query_cq, query<&Hca::cqs>},
    {Command::disable_cq, disable<&Hca::cqs>},
    {Command::modify_cq, modify_cq},

    {Command::enable_srq, enable<&Hca::srqs, prm::SrqContext>},
    {Command::query_srq, query<&Hca::srqs>},
    {Command::disable_srq, disable<&Hca::srqs>},
    {Command::arm_srq,
     [](Call& call) { call.hca().srqs.get(call.index())->arm(call.command.input); }},

    {Command::configure_special_qps,
     [](Call& call) { call.hca().configure_special_qps(call.index()); }},
    {Command::qp_reset_to_init, start_qp},
    {Command::qp_init_to_init, modify_qp},
    {Command::qp_init_to_rtr, modify_qp},
    {Command::qp_rtr_to_rts, modify_qp},
    {Command::qp_rts_to_rts, modify_qp},
    {Command::qp_sqe_to_rts, modify_qp},
    {Command::qp_rts_to_sqd, modify_qp},
    {Command::qp_sqd_to_sqd, modify_qp},
    {Command::qp_sqd_to_rts, modify_qp},
    {Command::qp_to_error, [](Call& call) { call.hca().active_qp(qpn_of(call)).enter_error(); }},
    {Command::qp_to_reset, reset_qp},
    {Command::query_qp, query_qp},

    {Command::read_group, read_group},
    {Command::write_group, write_group},
    {Command::hash_group,
     [](Call& call) { call.result = call.hca().groups.hash(call.input<Gid>()); }},
};

} // namespace

std::span<const CommandHandler> resource_commands()
{
    return handlers;
}

} // namespace cmxx::sim
