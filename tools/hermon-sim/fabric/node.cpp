// SPDX-License-Identifier: GPL-2.0
#include "fabric/node.hpp"

namespace cmxx::sim {
namespace {

/// The data counters include the invariant CRC.
u64 words_in(const Packet& packet)
{
    return wire_size(packet) / 4 + 1;
}

} // namespace

bool NodePort::owns(Lid lid) const
{
    return settings.lid && lid >> settings.lmc == settings.lid >> settings.lmc;
}

std::optional<Gid> NodePort::gid(size_t index) const
{
    if (index >= gid_table_size)
        return {};
    Gid gid{};
    gid.high = settings.gid_prefix;
    gid.low = index ? settings.alias_guids[index] : guid_;
    if (gid.low == 0)
        return {};
    return gid;
}

PhysicalState NodePort::physical_state() const
{
    if (state_ != PortState::down)
        return PhysicalState::link_up;
    return disabled_ ? PhysicalState::disabled : PhysicalState::polling;
}

bool NodePort::request_state(PortState state)
{
    using enum PortState;
    if (state == down)
        retrain();
    else if ((state == armed && state_ == initialize) || (state == active && state_ == armed))
        enter(state);
    else
        return state == state_;
    return true;
}

void NodePort::set_enabled(bool enabled)
{
    if (std::exchange(enabled_, enabled) != enabled)
        retrain();
}

void NodePort::set_disabled(bool disabled)
{
    disabled_ = disabled;
    retrain();
}

void NodePort::set_capabilities(u32 mask)
{
    if (std::exchange(capabilities_, mask) != mask)
        changed(PortChange::capabilities);
}

void NodePort::reset()
{
    set_enabled(false);
    disabled_ = false;
    capabilities_ = default_capabilities;
    settings = {};
    counters = {};
}

bool NodePort::admit(const Packet& packet)
{
    const bool is_management = packet.lrh.virtual_lane == management_lane;
    if (state_ < (is_management ? PortState::initialize : PortState::armed))
        return false;
    counters.received_packets++;
    counters.received_words += words_in(packet);
    return true;
}

void NodePort::transmit(Packet packet)
{
    const bool is_management = packet.lrh.virtual_lane == management_lane;
    const bool allowed =
        link && state_ >= (is_management ? PortState::initialize : PortState::active);
    const u64 words = words_in(packet);
    if (allowed && link->send(*this, std::move(packet))) {
        counters.sent_packets++;
        counters.sent_words += words;
    } else {
        counters.discards++;
    }
}

void NodePort::enter(PortState state)
{
    if (std::exchange(state_, state) != state)
        changed(PortChange::state);
}

void NodePort::retrain()
{
    if (link)
        link->retrain();
}

void NodePort::link_changed(bool up)
{
    counters.link_downed += !up;
    enter(up ? PortState::initialize : PortState::down);
}

} // namespace cmxx::sim
