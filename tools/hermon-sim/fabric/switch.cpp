// SPDX-License-Identifier: GPL-2.0
#include "fabric/switch.hpp"

#include "fabric/agent.hpp"
#include "fabric/attributes.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

constexpr u16 infiniscale_device_id = 0xbd36;
/// Traps, SL mapping and a system image GUID.
constexpr u32 switch_capabilities = 1U << 3 | 1U << 6 | 1U << 11;

/// A directed route's place in its paths, which the header keeps in its class-specific field.
struct Hops {
    static Hops& of(wire::Mad& mad) { return reinterpret_cast<Hops&>(mad.header.class_specific); }

    u8 pointer;
    u8 count;
};

} // namespace

Switch::SwitchPort::SwitchPort(Switch& owner, u8 number)
    : NodePort(number, owner.guid()), switch_(owner)
{
    set_enabled(true);
    set_capabilities(number ? 0 : switch_capabilities);
    if (number == 0)
        enter(PortState::active);
}

void Switch::SwitchPort::receive(Packet packet)
{
    if (!admit(packet))
        return;
    const Lid destination = packet.lrh.destination;
    if (destination == permissive_lid || switch_.ports_[0].owns(destination))
        switch_.consume(packet, number());
    else
        switch_.forward(std::move(packet), number());
}

void Switch::SwitchPort::changed(PortChange change)
{
    // The later states are the subnet manager's own doing.
    if (change == PortChange::state && state() <= PortState::initialize) {
        switch_.port_state_changed_ = true;
        switch_.traps_.raise(TrapSender::Trap::link_state);
    }
}

/// The ports share one buffer, so any full exit holds up every sender.
bool Switch::SwitchPort::backed_up() const
{
    return std::ranges::any_of(switch_.ports_, [](const SwitchPort& exit) {
        return exit.link && exit.link->congested(exit);
    });
}

void Switch::SwitchPort::ready()
{
    for (const SwitchPort& port : switch_.ports_)
        if (port.link)
            port.link->grant_credit(port);
}

Switch::Switch(u64 guid, std::string description, Scheduler& scheduler, Counters& counters,
               std::function<void(const Packet&)> sent)
    : Node({.type = Type::fabric_switch,
            .last_port = port_count,
            .device_id = infiniscale_device_id,
            .guid = guid},
           std::move(description)),
      counters_(counters), sent_(std::move(sent)),
      traps_(scheduler, ports_.emplace_back(*this, 0), std::bind_front(&Switch::originate, this))
{
    for (u8 number = 1; number <= port_count; number++)
        ports_.emplace_back(*this, number);
}

void Switch::forward(Packet packet, u8 arrival)
{
    const Lid destination = packet.lrh.destination;
    if (is_multicast(destination))
        replicate(packet, arrival);
    else if (destination > linear_top_ || linear_table_[destination] == arrival)
        drop(arrival, "dropped.no_route");
    else
        leave_by(linear_table_[destination], std::move(packet), arrival);
}

void Switch::replicate(const Packet& packet, u8 arrival)
{
    const size_t group = packet.lrh.destination - first_multicast_lid;
    if (group >= multicast_capacity)
        return drop(arrival, "dropped.no_route");
    for (u8 exit = 1; exit <= port_count; exit++)
        if (exit != arrival && masks_[exit / ports_per_mask][group] >> exit % ports_per_mask & 1)
            ports_[exit].transmit(packet);
}

void Switch::leave_by(u8 exit, Packet packet, u8 arrival)
{
    if (exit == 0 || exit > port_count)
        return drop(arrival, "dropped.no_route");
    ports_[exit].transmit(std::move(packet));
}

void Switch::drop(u8 arrival, std::string_view counter)
{
    ports_[arrival].counters.relay_errors++;
    counters_.add(counter);
}

void Switch::consume(const Packet& packet, u8 arrival)
{
    auto mad = mad_in(packet);
    if (!mad || is_for_subnet_agent(*mad) != (packet.lrh.virtual_lane == management_lane))
        return drop(arrival, "dropped.malformed");
    if (class_of(*mad) == MadClass::directed_subnet)
        return steer(*mad, arrival);
    traps_.notice_repression(*mad);
    if (!answer(*this, arrival, *mad, true))
        return;
    Packet response = packet_of(*mad, lid(), packet.lrh.source);
    response.lrh.service_level = packet.lrh.service_level;
    response.bth.destination_qp = packet.deth.source_qp;
    originate(std::move(response));
}

/// IBA 14.2.2. A route may begin with a part that goes by LID, but not end with one.
void Switch::steer(wire::Mad mad, u8 arrival)
{
    Smp& smp = Smp::of(mad);
    Hops& hops = Hops::of(mad);
    const auto directed = [&] { return packet_of(mad, permissive_lid, permissive_lid); };
    const bool returning = mad.header.status & Smp::returning;
    if (hops.count >= smp.initial_path.size() || hops.pointer > hops.count ||
        (returning && hops.pointer == 0) || smp.directed_destination != permissive_lid)
        return drop(arrival, "dropped.malformed");

    if (!returning) {
        if (hops.pointer)
            smp.return_path[hops.pointer] = arrival;
        if (++hops.pointer <= hops.count)
            return leave_by(smp.initial_path[hops.pointer], directed(), arrival);
        if (!answer(*this, arrival, mad, true))
            return;
        mad.header.status = mad.header.status | Smp::returning;
    }
    if (--hops.pointer == 0)
        return originate(packet_of(mad, lid(), smp.directed_source));
    if (!returning)
        sent_(directed());
    leave_by(smp.return_path[hops.pointer], directed(), arrival);
}

void Switch::originate(Packet packet)
{
    sent_(packet);
    forward(std::move(packet), 0);
}

MadStatus Switch::serve(Query& query)
{
    switch (static_cast<SubnetAttribute>(query.attribute)) {
    case SubnetAttribute::switch_info:
        return serve_switch_info(query);
    case SubnetAttribute::linear_forwarding:
        return serve_block<u8>(query, linear_table_, query.modifier);
    case SubnetAttribute::multicast_forwarding:
        if (const u32 position = query.modifier >> 28; position < masks_.size())
            return serve_block<u16>(query, masks_[position], query.modifier & 0x1ff);
        return MadStatus::bad_value;
    default:
        return Node::serve(query);
    }
}

MadStatus Switch::serve_switch_info(Query& query)
{
    const auto& given = query.given.as<SwitchInfo>();
    const bool valid = !query.is_set || given.linear_top < linear_table_.size();
    if (query.is_set && valid) {
        linear_top_ = given.linear_top;
        lifetime_ = given.lifetime;
        if (given.port_state_changed)
            port_state_changed_ = false;
    }
    auto& info = query.answer.as<SwitchInfo>();
    info.linear_capacity = linear_table_.size();
    info.multicast_capacity = multicast_capacity;
    info.linear_top = linear_top_;
    info.lifetime = lifetime_;
    info.port_state_changed = port_state_changed_;
    return valid ? MadStatus::ok : MadStatus::bad_value;
}

} // namespace cmxx::sim
