// SPDX-License-Identifier: GPL-2.0
/// The subnet management attributes that every node has, except PortInfo.
#include "fabric/agent.hpp"
#include "fabric/attributes.hpp"

namespace cmxx::sim {
namespace {

constexpr u32 mellanox_oui = 0x0002c9;
constexpr u32 silicon_revision = 0xb0;

MadStatus serve_node_description(Query& query)
{
    query.node.description.copy(query.answer.as<std::array<char, 64>>().data(), 64);
    return query.is_set ? MadStatus::bad_attribute : MadStatus::ok;
}

MadStatus serve_node_info(Query& query)
{
    const Node::Identity& identity = query.node.identity;
    auto& info = query.answer.as<NodeInfo>();
    info.base_version = wire::base_version;
    info.class_version = agent_class_version;
    info.type = number(identity.type);
    info.port_count = identity.last_port;
    info.system_guid = identity.guid;
    info.node_guid = identity.guid;
    info.port_guid = query.end_port().guid();
    info.partition_capacity = pkey_table_size;
    info.device_id = identity.device_id;
    info.revision = silicon_revision;
    info.local_port = query.arrival;
    info.vendor = mellanox_oui;
    return query.is_set ? MadStatus::bad_attribute : MadStatus::ok;
}

MadStatus serve_guid_info(Query& query)
{
    NodePort& port = query.end_port();
    auto& guids = port.settings.alias_guids;
    const auto before = guids;
    const MadStatus status = serve_block<u64>(query, guids, query.modifier);
    guids[0] = 0;
    if (query.modifier == 0)
        query.answer.as<Be64>() = port.guid();
    if (guids != before)
        port.changed(PortChange::gids);
    return status;
}

MadStatus serve_pkey_table(Query& query)
{
    // A switch's external ports enforce no partitions, so they have no tables.
    if (query.node.is_switch() && query.modifier >> 16)
        return MadStatus::bad_value;
    NodePort& port = query.end_port();
    const auto before = port.settings.pkeys;
    const MadStatus status = serve_block<u16>(query, port.settings.pkeys, query.modifier & 0xffff);
    if (port.settings.pkeys != before)
        port.changed(PortChange::pkeys);
    return status;
}

/// The output port is in the modifier's lowest byte, which an adapter ignores.
NodePort* output_port(const Query& query)
{
    return query.port(query.node.is_switch() ? query.modifier & 0xff : 0);
}

MadStatus serve_lane_mapping(Query& query)
{
    NodePort* port = output_port(query);
    if (!port)
        return MadStatus::bad_value;
    auto& table = port->settings.lane_of_level;
    using Table = std::remove_reference_t<decltype(table)>;
    if (query.is_set)
        table = query.given.as<Table>();
    query.answer.as<Table>() = table;
    return MadStatus::ok;
}

MadStatus serve_lane_arbitration(Query& query)
{
    NodePort* port = output_port(query);
    const u32 block = (query.modifier >> 16) - 1;
    if (!port || block >= port->settings.arbitration.size())
        return MadStatus::bad_value;
    return serve_block<u8>(query, port->settings.arbitration[block], 0);
}

} // namespace

MadStatus Node::serve(Query& query)
{
    switch (static_cast<SubnetAttribute>(query.attribute)) {
    case SubnetAttribute::node_description:
        return serve_node_description(query);
    case SubnetAttribute::node_info:
        return serve_node_info(query);
    case SubnetAttribute::guid_info:
        return serve_guid_info(query);
    case SubnetAttribute::port_info:
        return serve_port_info(query);
    case SubnetAttribute::pkey_table:
        return serve_pkey_table(query);
    case SubnetAttribute::lane_mapping:
        return serve_lane_mapping(query);
    case SubnetAttribute::lane_arbitration:
        return serve_lane_arbitration(query);
    default:
        return MadStatus::bad_attribute;
    }
}

} // namespace cmxx::sim
