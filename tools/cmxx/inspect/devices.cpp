// SPDX-License-Identifier: GPL-2.0
#include "inspect/devices.hpp"

#include "inspect/netlink.hpp"
#include "inspect/sysfs.hpp"
#include "text.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <infiniband/verbs.h>
#include <linux/if_arp.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

namespace cmxx::inspect {
namespace {

using Cache = Owned<nl_cache, nl_cache_free>;

template <typename Object> std::vector<Object*> objects_in(const Cache& cache)
{
    std::vector<Object*> objects;
    for (nl_object* one = nl_cache_get_first(cache.get()); one; one = nl_cache_get_next(one))
        objects.push_back(reinterpret_cast<Object*>(one));
    return objects;
}

using Gid = std::array<unsigned char, sizeof(ibv_gid)>;

/// Zero if the text is neither a GID nor an IPv6 address.
Gid parse_gid(const std::string& text)
{
    Gid gid = {};
    inet_pton(AF_INET6, text.c_str(), gid.data());
    return gid;
}

/// The network namespace's interfaces.
class Links {
public:
    Links()
    {
        const Netlink socket(NETLINK_ROUTE);
        nl_cache* cache = nullptr;
        check_netlink(rtnl_link_alloc_cache(socket.raw(), AF_UNSPEC, &cache),
                      "cannot list the interfaces");
        cache_.reset(cache);
        links_ = objects_in<rtnl_link>(cache_);

        check_netlink(rtnl_addr_alloc_cache(socket.raw(), &cache), "cannot list the addresses");
        const Cache addresses(cache);
        for (rtnl_addr* address : objects_in<rtnl_addr>(addresses))
            add_address(address);
    }

    std::vector<Interface> on_ethernet(const std::string& name)
    {
        return with_uppers([&](rtnl_link* link) { return name == rtnl_link_get_name(link); });
    }

    /// For a port whose own interface is in another namespace, as under a container's macvlan.
    /// Names repeat across namespaces, so the interface must also have the GID's address.
    std::vector<Interface> in_gid_table(const Path& port)
    {
        std::set<int> indexes;
        for (const Path& entry : entries(port / "gid_attrs/ndevs")) {
            const int index = rtnl_link_name2i(cache_.get(), first_line(entry).c_str());
            if (index &&
                gids_[index].contains(parse_gid(first_line(port / "gids" / entry.filename()))))
                indexes.insert(index);
        }
        return with_uppers(
            [&](rtnl_link* link) { return indexes.contains(rtnl_link_get_ifindex(link)); });
    }

    /// An IPoIB interface's hardware address ends in its port's GUID.
    std::vector<Interface> on_infiniband(const std::string& gid_text)
    {
        constexpr unsigned address_size = 20;
        constexpr unsigned guid_size = 8;
        const Gid gid = parse_gid(gid_text);
        return with_uppers([&](rtnl_link* link) {
            const nl_addr* address = rtnl_link_get_addr(link);
            if (rtnl_link_get_arptype(link) != ARPHRD_INFINIBAND || !address ||
                nl_addr_get_len(address) != address_size)
                return false;
            const auto* bytes = static_cast<const char*>(nl_addr_get_binary_addr(address));
            return !std::memcmp(bytes + address_size - guid_size, &gid[gid.size() - guid_size],
                                guid_size);
        });
    }

private:
    void add_address(rtnl_addr* address)
    {
        const int family = rtnl_addr_get_family(address);
        const int index = rtnl_addr_get_ifindex(address);
        std::array<char, INET6_ADDRSTRLEN> text = {};
        if (!inet_ntop(family, nl_addr_get_binary_addr(rtnl_addr_get_local(address)), text.data(),
                       text.size()))
            return;
        gids_[index].insert(
            parse_gid(fmt::format("{}{}", family == AF_INET ? "::ffff:" : "", text.data())));
        if (family == AF_INET || rtnl_addr_get_scope(address) != RT_SCOPE_LINK) {
            addresses_[index].push_back(
                fmt::format("{}/{}", text.data(), rtnl_addr_get_prefixlen(address)));
        }
    }

    static bool is_on_top_of(rtnl_link* upper, rtnl_link* lower)
    {
        // A veth names its peer as its link, and a link in another namespace has a foreign index.
        const int index = rtnl_link_get_ifindex(upper);
        std::int32_t elsewhere = 0;
        return rtnl_link_get_master(lower) == index ||
               (rtnl_link_get_link(upper) == rtnl_link_get_ifindex(lower) &&
                rtnl_link_get_link(lower) != index &&
                rtnl_link_get_link_netnsid(upper, &elsewhere) < 0);
    }

    std::vector<Interface> with_uppers(const std::predicate<rtnl_link*> auto& is_own)
    {
        std::vector<rtnl_link*> found;
        std::ranges::copy_if(links_, std::back_inserter(found), is_own);
        std::set<rtnl_link*> seen(found.begin(), found.end());
        std::vector<Interface> interfaces;
        while (interfaces.size() < found.size()) {
            rtnl_link* link = found[interfaces.size()];
            for (rtnl_link* other : links_) {
                if (is_on_top_of(other, link) && seen.insert(other).second)
                    found.push_back(other);
            }
            interfaces.push_back(
                {rtnl_link_get_name(link), (rtnl_link_get_flags(link) & IFF_UP) != 0,
                 rtnl_link_get_mtu(link), addresses_[rtnl_link_get_ifindex(link)]});
        }
        return interfaces;
    }

    Cache cache_;
    std::vector<rtnl_link*> links_;
    std::map<int, std::vector<std::string>> addresses_;
    std::map<int, std::set<Gid>> gids_;
};

std::string text_of(nlattr* attribute)
{
    return attribute ? nla_get_string(attribute) : "";
}

std::vector<Port> ports_of(const std::string& device, std::uint32_t index, Netlink& socket,
                           Links& links)
{
    const Path directory = Path(device_class) / device;
    const bool is_iwarp = first_line(directory / "node_type").ends_with("RNIC");
    std::vector<Port> ports;
    const auto add = [&](Netlink::Attributes answer) {
        const unsigned number = nla_get_u32(answer.find(RDMA_NLDEV_ATTR_PORT_INDEX));
        const auto state = Port::State{nla_get_u8(answer.find(RDMA_NLDEV_ATTR_PORT_STATE))};
        const Path port = directory / "ports" / std::to_string(number);
        if (answer.find(RDMA_NLDEV_ATTR_SM_LID)) {
            ports.push_back({number, abi::Transport::infiniband, state,
                             links.on_infiniband(first_line(port / "gids/0"))});
        } else {
            const std::string own = text_of(answer.find(RDMA_NLDEV_ATTR_NDEV_NAME));
            ports.push_back({number, is_iwarp ? abi::Transport::iwarp : abi::Transport::roce, state,
                             own.empty() ? links.in_gid_table(port) : links.on_ethernet(own)});
        }
    };
    check_netlink(socket.ask({.type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET),
                              .flags = NLM_F_DUMP,
                              .attribute = {RDMA_NLDEV_ATTR_DEV_INDEX, bytes_of(index)}},
                             add),
                  "cannot list an RDMA device's ports");
    return ports;
}

std::map<std::string, std::uint32_t> device_indexes(Netlink& socket)
{
    std::map<std::string, std::uint32_t> indexes;
    const auto add = [&](Netlink::Attributes answer) {
        indexes[text_of(answer.find(RDMA_NLDEV_ATTR_DEV_NAME))] =
            nla_get_u32(answer.find(RDMA_NLDEV_ATTR_DEV_INDEX));
    };
    check_netlink(
        socket.ask({RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET), NLM_F_DUMP}, add),
        "cannot list the RDMA devices");
    return indexes;
}

std::map<std::string, std::string> verbs_nodes()
{
    std::map<std::string, std::string> nodes;
    for (const Path& node : entries("/sys/class/infiniband_verbs"))
        nodes[first_line(node / "ibdev")] = "/dev/infiniband" / node.filename();
    return nodes;
}

std::set<std::string> devices_with_a_provider()
{
    int count = 0;
    const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
    std::set<std::string> names;
    for (const ibv_device* device : std::span(list.get(), count))
        names.insert(device->name);
    return names;
}

} // namespace

std::vector<Device> survey_devices()
{
    // Opening the socket would load ib_core.
    if (!is_there(device_class))
        return {};
    Netlink socket(NETLINK_RDMA);
    Links links;
    auto nodes = verbs_nodes();
    const auto provided = devices_with_a_provider();
    std::vector<Device> devices;
    for (const auto& [name, index] : device_indexes(socket)) {
        devices.push_back(
            {name, nodes[name], provided.contains(name), ports_of(name, index, socket, links)});
    }
    return devices;
}

} // namespace cmxx::inspect
