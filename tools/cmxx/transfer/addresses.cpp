// SPDX-License-Identifier: GPL-2.0
#include "transfer/addresses.hpp"

#include "rdma/id.hpp"
#include "transfer/port.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

namespace cmxx::transfer {
namespace {

using rdma::Address;
using Ports = std::vector<Port>;

int family_of(AddressType type)
{
    constexpr std::array families = {AF_UNSPEC, AF_INET, AF_INET6, AF_IB};
    return families.at(static_cast<unsigned>(type));
}

bool is_on_port(const Address& address, const Port& port, bool with_its_gid)
{
    rdma::Channel channel;
    const rdma::Id id(channel, RDMA_PS_TCP);
    if (rdma_bind_addr(id.raw(), address.raw()) != 0 || !id.raw()->verbs)
        return false;
    const ibv_gid& gid = id.raw()->route.addr.addr.ibaddr.sgid;
    return id.raw()->verbs->device->name == port.device_name() &&
           id.raw()->port_num == port.number &&
           (!with_its_gid || std::ranges::equal(gid.raw, port.gid.raw));
}

/// The connection manager picks the device and the GID by the local address.
std::vector<Address> addresses_on(const Ports& ports, const Options& options)
{
    std::vector<Address> addresses;
    for (const Port& port : ports) {
        for (const Address& address : Address::of_this_host()) {
            if (is_on_port(address, port, options.gid_index.has_value()))
                addresses.push_back(address);
        }
        if (port.is_infiniband())
            addresses.push_back(Address::of_gid(port.gid));
    }
    return addresses;
}

std::vector<Address> wildcards(const Ports& ports)
{
    std::vector<Address> addresses = {Address::parse("0.0.0.0")};
    if (std::ranges::count(Address::of_this_host(), AF_INET6, &Address::family) > 0)
        addresses.push_back(Address::parse("::"));
    if (std::ranges::any_of(ports, &Port::is_infiniband))
        addresses.push_back(Address::of_gid({}));
    return addresses;
}

Address server_address(std::string host, AddressType type, const Ports& ports)
{
    if (host.starts_with('[') && host.ends_with(']'))
        host = host.substr(1, host.size() - 2);
    ibv_gid gid = {};
    const bool may_be_gid = inet_pton(AF_INET6, host.c_str(), gid.raw) == 1;
    if (type == AddressType::gid && !may_be_gid)
        fail("'{}' is not a GID such as fe80::2:c903:0:1", host);
    if (type == AddressType::ipv4 || type == AddressType::ipv6 || !may_be_gid)
        return Address::parse(host, family_of(type));

    for (const Port& port : ports) {
        if (port.is_infiniband() && port.gid.global.subnet_prefix == gid.global.subnet_prefix)
            return Address::of_gid(gid);
    }
    // A RoCE GID is an IP address.
    const auto ipv6 = std::bit_cast<in6_addr>(gid);
    if (!IN6_IS_ADDR_V4MAPPED(&ipv6))
        return Address::parse(host);
    sockaddr_in ipv4 = {};
    ipv4.sin_family = AF_INET;
    ipv4.sin_addr.s_addr = ipv6.s6_addr32[3];
    return Address(reinterpret_cast<const sockaddr&>(ipv4));
}

bool names_a_port(const Options& options)
{
    return options.device || options.gid_index;
}

} // namespace

Route route_to_server(const Options& options)
{
    const Ports ports = usable_ports(options);
    const Address server =
        server_address(options.server_address.value_or(""), options.address_type(), ports)
            .with_port(options.port());
    if (!names_a_port(options))
        return {server, {}};
    for (const Address& source : addresses_on(ports, options)) {
        if (source.family() == server.family() && source.is_link_local() == server.is_link_local())
            return {server, source};
    }
    fail("--device and --gid-index leave no local address of the same kind as {}", server.host());
}

std::vector<Address> listening_addresses(const Options& options)
{
    const Ports ports = usable_ports(options);
    int family = family_of(options.address_type());
    if (family == AF_IB && std::ranges::none_of(ports, &Port::is_infiniband))
        family = AF_UNSPEC;

    std::vector<Address> chosen;
    for (const Address& address :
         names_a_port(options) ? addresses_on(ports, options) : wildcards(ports)) {
        if (family == AF_UNSPEC || address.family() == family)
            chosen.push_back(address.with_port(options.port()));
    }
    if (chosen.empty())
        fail("--device, --gid-index and --server-addr-type leave no address to listen on");
    return chosen;
}

} // namespace cmxx::transfer
