// SPDX-License-Identifier: GPL-2.0
#include "transfer/port.hpp"

#include "text.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <span>

namespace cmxx::transfer {
namespace {

/// Higher for a GID that more peers can reach: RoCE v2 on IPv4, then on global IPv6.
int reach_of(const ibv_gid_entry& entry)
{
    if (entry.gid_type != IBV_GID_TYPE_ROCE_V2)
        return 0;
    const auto address = std::bit_cast<in6_addr>(entry.gid);
    return IN6_IS_ADDR_V4MAPPED(&address) ? 3 : IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

/// Those of all the device's ports.
std::vector<ibv_gid_entry> gids_of(ibv_context* device)
{
    std::vector<ibv_gid_entry> entries(UINT16_MAX / sizeof(ibv_gid_entry)); // one call's limit
    const ssize_t count = ibv_query_gid_table(device, entries.data(), entries.size(), 0);
    check_verb(count < 0 ? -count : 0, "cannot list the RDMA device's GIDs");
    entries.resize(count);
    return entries;
}

bool choose_gid(Port& port, std::optional<unsigned> wanted)
{
    int best = -1;
    for (const ibv_gid_entry& entry : gids_of(port.device.get())) {
        if (entry.port_num == port.number && wanted.value_or(entry.gid_index) == entry.gid_index &&
            reach_of(entry) > best) {
            best = reach_of(entry);
            port.gid_index = entry.gid_index;
            port.gid = entry.gid;
        }
    }
    return best >= 0;
}

void add_active_ports(ibv_device* device, std::vector<Port>& ports)
{
    const std::string action = fmt::format("cannot open {}", device->name);
    ibv_device_attr attributes = {};
    std::uint8_t number = 0;
    do {
        Port port;
        port.device.reset(check(ibv_open_device(device), action.c_str()));
        port.number = ++number;
        check_verb(ibv_query_device(port.device.get(), &attributes), action.c_str());
        check_verb(ibv_query_port(port.device.get(), number, &port.attributes), action.c_str());
        if (port.attributes.state == IBV_PORT_ACTIVE)
            ports.push_back(std::move(port));
    } while (number < attributes.phys_port_cnt);
}

} // namespace

std::vector<Port> usable_ports(const Options& options)
{
    int count = 0;
    const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
    if (!list || count == 0)
        fail("this host has no RDMA device; see 'rdma link'");

    std::vector<Port> active;
    std::string names;
    bool named = false;
    for (ibv_device* device : std::span(list.get(), count)) {
        names += fmt::format(" {}", device->name);
        if (!options.device || lower_case(*options.device) == lower_case(device->name)) {
            named = true;
            add_active_ports(device, active);
        }
    }
    if (!named)
        fail("no RDMA device is called '{}'; this host has{}", options.device.value_or(""), names);
    const std::string where = options.device.value_or("this host");
    if (active.empty())
        fail("{} has no active RDMA port; see 'rdma link'", where);

    std::vector<Port> ports;
    for (Port& port : active) {
        if (choose_gid(port, options.gid_index))
            ports.push_back(std::move(port));
    }
    if (ports.empty())
        fail("{} has no GID at index {}; see 'ibv_devinfo -v'", where,
             options.gid_index.value_or(0));
    std::ranges::stable_partition(ports,
                                  [](const Port& port) { return !is_iwarp(port.device.get()); });
    return ports;
}

} // namespace cmxx::transfer
