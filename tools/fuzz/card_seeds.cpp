// SPDX-License-Identifier: GPL-2.0
/// What the card's own tests give it, and a start on the commands and registers that they skip.
#include "card/limits.hpp"
#include "card/test/cases.hpp"
#include "fabric/management.hpp"
#include "hw/prm/subnet.hpp"
#include "tools/fuzz/card.hpp"

#include <algorithm>

namespace cmxx::fuzz {
namespace {

Bytes without_final_zeros(Bytes bytes)
{
    while (!bytes.empty() && bytes.back() == 0)
        bytes = bytes.first(bytes.size() - 1);
    return bytes;
}

/// All that a test writes to the card, and that the card then sends.
Script record(void (*test)(Machine&))
{
    Script steps;
    Machine machine(1);
    const auto position = [](u32 qpn) { return static_cast<u8>(qpn - Driver::first_qpn); };
    machine.taps.command = [&](const prm::CommandRegister& given) {
        const u64 input = given.input;
        const bool has_mailbox = one_of(input, Machine::input_mailbox, Machine::output_mailbox);
        const Request request{has_mailbox ? Machine::input_mailbox : input, given.input_modifier,
                              static_cast<u16>(Command{given.control.opcode}),
                              static_cast<u16>(given.control.opcode_modifier)};
        const Bytes mailbox = has_mailbox ? bytes_at(&machine.ram[input], 512) : Bytes();
        steps.push_back({Action::command, {bytes_of(request), without_final_zeros(mailbox)}});
    };
    machine.taps.send = [&](u32 qpn, const prm::ControlSegment& control, Bytes segments) {
        steps.push_back({Action::send, {bytes_of(position(qpn)), bytes_of(control), segments}});
    };
    machine.taps.receive = [&](u32 qpn, const prm::DataSegment& segment) {
        steps.push_back({Action::receive, {bytes_of(position(qpn)), bytes_of(segment)}});
    };
    for (u8 side = 0; side < 2; ++side) {
        machine.adapter.port(2 - side).tap = [&steps, side](const sim::Packet& packet) {
            if (packet.payload.size() < 64)
                steps.push_back({Action::packet, {bytes_of(side), serialize(packet)}});
            return sim::Duration{};
        };
    }
    test(machine);
    return steps;
}

Step command(Command opcode, u32 index, u64 input, Bytes mailbox = {})
{
    const Request request{input, index, number(opcode), 0};
    return {Action::command, {bytes_of(request), mailbox}};
}

/// Each gets the context of a live object, as a query has just returned it, and then traffic.
void add_every_command(std::vector<Script>& all, const Step& traffic)
{
    using enum Command;
    constexpr std::array<std::pair<Command, u32>, 6> objects{{{query_qp, Driver::first_qpn},
                                                              {query_cq, Driver::cqn},
                                                              {query_eq, Driver::eqn},
                                                              {query_srq, Driver::srqn},
                                                              {query_mpt, Driver::first_mpt},
                                                              {query_port, 1}}};
    for (const auto& [query, index] : objects) {
        for (u16 opcode = 0; opcode <= number(set_node); ++opcode)
            all.push_back({command(query, index, 0),
                           command(Command{opcode}, index, Machine::output_mailbox), traffic});
    }
}

void add_management(std::vector<Script>& all)
{
    for (const auto kind : {sim::MadClass::subnet, sim::MadClass::performance}) {
        for (u16 attribute = 0; attribute <= number(prm::SubnetAttribute::manager_info);
             ++attribute) {
            wire::Mad mad{{wire::base_version, number(kind), sim::agent_class_version}};
            mad.header.attribute_id = attribute;
            Script& script = all.emplace_back();
            for (const auto method : {sim::Method::get, sim::Method::set}) {
                mad.header.method = number(method);
                script.push_back(
                    command(Command::process_mad, 1, Machine::input_mailbox, bytes_of(mad)));
            }
        }
    }
}

void add_registers(std::vector<Script>& all, const Step& traffic)
{
    constexpr u32 page = Driver::uar * prm::page_size;
    prm::CqDoorbell arm{};
    arm.notify = prm::Notify::next;
    arm.cqn = Driver::cqn;
    prm::EqDoorbell rearm{};
    rearm.arm = 1;
    for (const Access& access :
         {Access{std::bit_cast<u64>(arm), page + prm::uar::cq_doorbell, 1, 3, 0},
          Access{std::bit_cast<u32>(rearm), prm::uar::eq_doorbell(Driver::eqn), 1, 2, 0},
          Access{0, sim::limits::uar_pages * prm::page_size + page, 1, 3, 0},
          Access{0, sim::limits::msix_table, 0, 3, 0}, Access{0, prm::control::reset, 0, 2, 0},
          Access{0, 0, 0, 2, 1}}) {
        const Step step{Action::access, {bytes_of(access)}};
        all.push_back({step, traffic, step, {Action::scribble, {}}, {Action::restart, {}}});
    }
}

} // namespace

std::vector<Script> seeds()
{
    std::vector<Script> all;
    for (const auto test : {sim::test::refuses_driver_faults, sim::test::applies_faults}) {
        const Script steps = record(test);
        Script& script = all.emplace_back(Script{{Action::reset, {}}});
        std::copy_n(steps.begin(), min(steps.size(), most_steps - 1), std::back_inserter(script));
    }

    constexpr size_t piece = 24;
    constexpr size_t pieces = 150;
    const Script noise = record(sim::test::survives_noise);
    for (size_t start = 0; start + piece < noise.size(); start += noise.size() / pieces) {
        Script& script = all.emplace_back(&noise[start], &noise[start + piece]);
        script.push_back({Action::wait, {bytes_of(std::array<u8, 2>{0, 150})}});
    }

    const Script loss = record(sim::test::survives_loss);
    const Step& traffic = *std::ranges::find(loss, number(Action::send), &Step::code);
    add_every_command(all, traffic);
    add_management(all);
    add_registers(all, traffic);
    return all;
}

} // namespace cmxx::fuzz
