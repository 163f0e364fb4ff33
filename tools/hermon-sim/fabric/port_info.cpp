// SPDX-License-Identifier: GPL-2.0
/// PortInfo, through which a subnet manager addresses a port and brings it up. IBA 14.2.5.6.
#include "fabric/agent.hpp"
#include "fabric/attributes.hpp"

namespace cmxx::sim {
namespace {

constexpr u8 widths_supported = 0b11;  // 1X and 4X
constexpr u8 speeds_supported = 0b111; // up to 10 Gb/s a lane
constexpr u8 speed_active = 0b100;
constexpr u8 arbitration_capacity = 8;
constexpr u8 no_change = 0;

void report(const Query& query, const NodePort& port, PortInfo& info)
{
    const PortSettings& settings = port.settings;
    info.mkey = query.hide_mkey ? 0 : settings.mkey;
    info.gid_prefix = settings.gid_prefix;
    info.lid = settings.lid;
    info.sm_lid = settings.sm_lid;
    info.capabilities = port.capabilities();
    info.mkey_lease = settings.mkey_lease;
    info.local_port = query.arrival;
    info.width_enabled = info.width_supported = widths_supported;
    info.width_active = link_width;
    info.speed_supported = speeds_supported;
    info.speed_enabled = speeds_supported;
    info.speed_active = speed_active;
    info.state = number(port.state());
    info.physical_state = number(port.physical_state());
    info.state_when_down = number(PhysicalState::polling);
    info.mkey_protection = settings.mkey_protection;
    info.lmc = settings.lmc;
    info.neighbor_mtu = settings.neighbor_mtu;
    info.sm_service_level = settings.sm_service_level;
    info.lane_capability = lane_capability;
    info.high_priority_limit = settings.high_priority_limit;
    info.high_arbitration_capacity = info.low_arbitration_capacity = arbitration_capacity;
    info.mtu_capability = mtu_capability;
    info.stall_and_lifetime = settings.stall_and_lifetime;
    info.operational_lanes = settings.operational_lanes;
    report_counter(info.mkey_violations, port.counters.mkey_violations);
    report_counter(info.pkey_violations, port.counters.pkey_violations);
    report_counter(info.qkey_violations, port.counters.qkey_violations);
    info.guid_capacity = gid_table_size;
    info.subnet_timeout = settings.subnet_timeout;
    info.response_time = response_time;
    info.error_thresholds = settings.error_thresholds;
}

bool is_valid(const PortInfo& info)
{
    return info.lid < first_multicast_lid && info.sm_lid < first_multicast_lid &&
           info.neighbor_mtu <= mtu_capability && info.operational_lanes <= lane_capability &&
           info.state <= number(PortState::active) &&
           info.physical_state <= number(PhysicalState::disabled);
}

void set_addresses(NodePort& port, const PortInfo& info)
{
    PortSettings& settings = port.settings;
    const PortSettings before = settings;
    settings.mkey = info.mkey;
    settings.mkey_lease = info.mkey_lease;
    settings.mkey_protection = info.mkey_protection;
    settings.gid_prefix = info.gid_prefix;
    settings.lid = info.lid;
    settings.lmc = info.lmc;
    settings.sm_lid = info.sm_lid;
    settings.sm_service_level = info.sm_service_level;
    settings.subnet_timeout = info.subnet_timeout;
    for (auto [counter, given] : {std::pair{&port.counters.mkey_violations, info.mkey_violations},
                                  std::pair{&port.counters.pkey_violations, info.pkey_violations},
                                  std::pair{&port.counters.qkey_violations, info.qkey_violations}})
        if (given == 0)
            *counter = 0;

    if (settings.lid != before.lid || settings.lmc != before.lmc)
        port.changed(PortChange::lid);
    if (settings.gid_prefix != before.gid_prefix)
        port.changed(PortChange::gids);
    if (settings.sm_lid != before.sm_lid || settings.sm_service_level != before.sm_service_level)
        port.changed(PortChange::subnet_manager);
    if (info.reregister)
        port.changed(PortChange::reregister);
}

bool set_link(NodePort& port, const PortInfo& info)
{
    PortSettings& settings = port.settings;
    if (info.neighbor_mtu != no_change)
        settings.neighbor_mtu = info.neighbor_mtu;
    if (info.operational_lanes != no_change)
        settings.operational_lanes = info.operational_lanes;
    settings.high_priority_limit = info.high_priority_limit;
    settings.stall_and_lifetime = info.stall_and_lifetime;
    settings.error_thresholds = info.error_thresholds;
    if (info.physical_state != no_change)
        port.set_disabled(info.physical_state == number(PhysicalState::disabled));
    return info.state == no_change || port.request_state(static_cast<PortState>(u8{info.state}));
}

} // namespace

MadStatus serve_port_info(Query& query)
{
    NodePort* port = query.port(query.modifier & 0xff);
    if (!port)
        return MadStatus::bad_value;
    const auto& given = query.given.as<PortInfo>();
    auto& info = query.answer.as<PortInfo>();
    bool accepted = !query.is_set || is_valid(given);
    if (query.is_set && accepted) {
        if (!query.node.is_switch() || port->number() == 0)
            set_addresses(*port, given);
        accepted = set_link(*port, given);
        info.reregister = u8{given.reregister};
    }
    report(query, *port, info);
    return accepted ? MadStatus::ok : MadStatus::bad_value;
}

} // namespace cmxx::sim
