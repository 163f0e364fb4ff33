// SPDX-License-Identifier: GPL-2.0
#include "fabric/port.hpp"

#include "fabric/agent.hpp"

namespace cmxx::sim {
namespace {

constexpr u16 connectx_device_id = 0x673c;

void call(const auto& hook, auto&&... arguments)
{
    if (hook)
        hook(arguments...);
}

} // namespace

Port::Port(Adapter& adapter, u8 number, Scheduler& scheduler)
    : NodePort(number, adapter.guid() + number), adapter_(adapter),
      looped_(
          scheduler, [this](const Packet& packet) { call(on_receive, packet); },
          [this] { ready(); }),
      delayed_(scheduler, std::bind_front(&Port::route_by_address, this), [this] { ready(); }),
      delayed_loops_(scheduler, std::bind_front(&Port::route_to_self, this), [this] { ready(); }),
      wake_(scheduler,
            [this] {
                if (!congested())
                    call(on_ready);
            }),
      traps_(scheduler, *this, std::bind_front(&Port::send, this))
{
}

void Port::send(Packet packet)
{
    launch(std::move(packet), delayed_, &Port::route_by_address);
}

void Port::loop_back(Packet packet)
{
    launch(std::move(packet), delayed_loops_, &Port::route_to_self);
}

void Port::launch(Packet packet, PacketQueue& delayed, void (Port::*route)(Packet))
{
    const std::optional<Duration> delay = tap ? tap(packet) : Duration{};
    if (delay == Duration{})
        (this->*route)(std::move(packet));
    else if (delay && !delayed.push(std::move(packet), *delay))
        counters.discards++;
}

void Port::route_by_address(Packet packet)
{
    if (owns(packet.lrh.destination))
        return route_to_self(std::move(packet));
    if (is_multicast(packet.lrh.destination))
        route_to_self(packet);
    transmit(std::move(packet));
}

void Port::route_to_self(Packet packet)
{
    if (!looped_.push(std::move(packet)))
        counters.discards++;
}

bool Port::congested() const
{
    return looped_.congested() || delayed_.congested() || delayed_loops_.congested() ||
           (link && link->congested(*this));
}

bool Port::process_mad(wire::Mad& mad, bool check_mkey)
{
    traps_.notice_repression(mad);
    return method_of(mad) == Method::trap_repress || answer(adapter_, number(), mad, check_mkey);
}

void Port::receive(Packet packet)
{
    const Lrh& lrh = packet.lrh;
    const bool is_ours = lrh.virtual_lane == management_lane || owns(lrh.destination) ||
                         is_multicast(lrh.destination);
    if (admit(packet) && is_ours)
        call(on_receive, packet);
}

void Port::changed(PortChange change)
{
    if (change == PortChange::capabilities)
        traps_.raise(TrapSender::Trap::capabilities);
    call(on_change, change);
}

void Port::ready()
{
    wake_.start();
}

Adapter::Adapter(u64 guid, std::string description, Scheduler& scheduler)
    : Node({.type = Type::adapter,
            .last_port = port_count,
            .device_id = connectx_device_id,
            .guid = guid},
           std::move(description)),
      ports_{{{*this, 1, scheduler}, {*this, 2, scheduler}}}
{
}

void Adapter::reset()
{
    for (Port& port : ports_)
        port.reset();
}

} // namespace cmxx::sim
