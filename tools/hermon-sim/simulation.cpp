// SPDX-License-Identifier: GPL-2.0
#include "simulation.hpp"

namespace cmxx::sim {
namespace {

/// A switch's first ports are for its own cards, and the others lead to the fabric's members.
constexpr u8 first_trunk_port = most_cards * Adapter::port_count + 1;
static_assert(first_trunk_port + Membership::limit - 1 <= Switch::port_count);

/// Mellanox's prefix, a byte each for the member and the node, and room for the ports' GUIDs.
/// Node 0 is the switch.
constexpr u64 guid_of(u64 member, u64 node)
{
    return 0x0002'c903'0000'0000 | member << 16 | node << 8;
}

} // namespace

Simulation::Connector::Connector(Scheduler& scheduler, LinkEnd& card, LinkEnd& fabric)
    : timers(scheduler), cable(scheduler, card, fabric)
{
}

void Simulation::Connector::schedule(const LinkFault& fault)
{
    changes.remove_if([](const Timer& change) { return !change.pending(); });
    changes.emplace_back(timers, [this, up = fault.up] { cable.set_plugged(up); })
        .start(fault.after);
}

Simulation::Installation::Installation(Simulation& simulation, unsigned index, u64 seed)
    : log(simulation.loop_.scheduler, fmt::format("card{}", index),
          std::bind_front(&Simulation::write_log, &simulation)),
      random(seed), impairment(random()),
      slot{.memory = memory,
           .interrupt = std::bind_front(&Attachment::interrupt, &simulation.qemu_, std::ref(slot)),
           .scheduler = simulation.loop_.scheduler,
           .log = log,
           .counters = counters,
           .random = random},
      adapter(guid_of(simulation.membership_.member, index + 1),
              fmt::format("hermon-sim {} card {}", simulation.membership_.member, index),
              slot.scheduler),
      card(slot, adapter)
{
}

void Simulation::Installation::apply(const Faults& faults)
{
    impairment.apply(faults);
    if (faults.completion_delay)
        card.delay_completions(*faults.completion_delay);
    for (const LinkFault& fault : faults.links)
        connectors.at(fault.port - 1).schedule(fault);
    for (const FirmwareFault& fault : faults.commands) {
        if (fault.status)
            card.fail_command(fault.opcode, *fault.status, fault.skip, fault.count);
        else
            card.ignore_command(fault.opcode, fault.skip, fault.count);
    }
    if (faults.catastrophic_error)
        card.raise_catastrophic_error();
}

Simulation::Simulation(Loop& loop, const Options& options)
    : loop_(loop), qemu_(loop, options.command), membership_(options.fabric, options.member),
      switch_(guid_of(membership_.member, 0),
              fmt::format("hermon-sim {} switch", membership_.member), loop.scheduler, counters_,
              std::bind_front(&Simulation::observe, this))
{
    if (!options.log.empty())
        log_file_.reset(
            check(std::fopen(options.log.c_str(), "we"), ("cannot write " + options.log).c_str()));
    if (!options.capture.empty())
        capture_.emplace(loop.scheduler, options.capture);
    while (cards_.size() < options.cards)
        install_card(options);
    apply(options.faults);
    if (!options.fabric.empty())
        join_fabric();
}

void Simulation::install_card(const Options& options)
{
    const unsigned index = cards_.size();
    Installation& installed =
        cards_.emplace_back(*this, index, options.seed ^ guid_of(membership_.member, index));
    for (u8 number = 1; number <= Adapter::port_count; number++) {
        Port& port = installed.adapter.port(number);
        port.tap = std::bind_front(&Simulation::tap, this, std::ref(installed));
        NodePort& far_end = switch_.port(index * Adapter::port_count + number);
        Connector& connector = installed.connectors.emplace_back(loop_.scheduler, port, far_end);
        connector.cable.set_plugged(number <= options.ports);
    }
    qemu_.plug(installed.card, installed.slot);
}

void Simulation::join_fabric()
{
    const auto port_towards = [this](u8 member) -> LinkEnd* {
        if (member >= Membership::limit || member == membership_.member)
            return nullptr;
        return &switch_.port(first_trunk_port + member);
    };
    mesh_.emplace(membership_, Trunk::Home{.loop = loop_,
                                           .counters = counters_,
                                           .member = membership_.member,
                                           .port_towards = port_towards,
                                           .arrived = std::bind_front(&Simulation::observe, this)});
}

void Simulation::apply(const Faults& faults)
{
    if (faults.card && *faults.card >= cards_.size())
        throw UsageError(fmt::format("--card: there is no card {}; the last is {}", *faults.card,
                                     cards_.size() - 1));
    for (unsigned index = 0; index < cards_.size(); index++)
        if (faults.card.value_or(index) == index)
            cards_[index].apply(faults);
    loop_.scheduler.run_due();
}

std::optional<Duration> Simulation::tap(Installation& installed, const Packet& packet)
{
    count(packet, installed.counters);
    const auto delay = installed.impairment.judge(packet);
    if (delay)
        observe(packet);
    if (delay != Duration{})
        installed.counters.add(delay ? "faults.delayed" : "faults.dropped");
    return delay;
}

void Simulation::observe(const Packet& packet)
{
    count(packet, counters_);
    if (capture_)
        capture_->record(packet);
}

void Simulation::write_log(std::string_view line)
{
    FILE* file = log_file_ ? log_file_.get() : stderr;
    // Unlike fmt::print, this does not throw when the disk is full.
    std::fputs(fmt::format("{}{}\n", log_file_ ? "" : "hermon-sim: ", line).c_str(), file);
    std::fflush(file);
}

} // namespace cmxx::sim
