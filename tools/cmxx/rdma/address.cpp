// SPDX-License-Identifier: GPL-2.0
#include "rdma/address.hpp"

#include "error.hpp"
#include "owned.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <cstring>

namespace cmxx::rdma {

Address::Address(const sockaddr& address)
{
    std::memcpy(&infiniband_, &address,
                address.sa_family == AF_INET ? sizeof(sockaddr_in)
                : address.sa_family == AF_IB ? sizeof(sockaddr_ib)
                                             : sizeof(sockaddr_in6));
}

Address Address::parse(const std::string& host, int family)
{
    addrinfo wanted = {};
    wanted.ai_family = family;
    // As without hints: prefer a family that this host has an address of.
    wanted.ai_flags = family == AF_UNSPEC ? AI_V4MAPPED | AI_ADDRCONFIG : 0;
    const char* kind = family == AF_INET ? "IPv4" : family == AF_INET6 ? "IPv6" : "IP";
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found))
        fail("'{}' is not an {} address or a known host: {}", host, kind, gai_strerror(error));
    const Owned<addrinfo, freeaddrinfo> list(found);
    return Address(*list->ai_addr);
}

Address Address::of_gid(const ibv_gid& gid)
{
    Address address;
    address.infiniband_.sib_family = AF_IB;
    address.infiniband_.sib_pkey = 0xffff;
    std::memcpy(&address.infiniband_.sib_addr, &gid, sizeof(gid));
    address.infiniband_.sib_sid = htobe64(RDMA_IB_PS_IB);
    address.infiniband_.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
    return address;
}

std::vector<Address> Address::of_this_host()
{
    ifaddrs* found = nullptr;
    check(getifaddrs(&found), "cannot list this host's addresses");
    const Owned<ifaddrs, freeifaddrs> list(found);

    std::vector<Address> addresses;
    for (const int family : {AF_INET, AF_INET6}) {
        for (const ifaddrs* entry = list.get(); entry; entry = entry->ifa_next) {
            const bool usable = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
            if (usable && entry->ifa_addr && entry->ifa_addr->sa_family == family)
                addresses.emplace_back(*entry->ifa_addr);
        }
    }
    return addresses;
}

Address Address::with_port(std::uint16_t port) const
{
    Address copy = *this;
    if (family() == AF_IB) {
        copy.infiniband_.sib_sid = htobe64(RDMA_IB_PS_IB | port);
        copy.infiniband_.sib_sid_mask = UINT64_MAX;
    } else {
        copy.ipv6_.sin6_port = htons(port);
    }
    return copy;
}

std::uint16_t Address::port() const
{
    return family() == AF_IB ? be64toh(infiniband_.sib_sid) : ntohs(ipv6_.sin6_port);
}

rdma_port_space Address::port_space() const
{
    return family() == AF_IB ? RDMA_PS_IB : RDMA_PS_TCP;
}

bool Address::is_link_local() const
{
    return family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ipv6_.sin6_addr);
}

bool Address::is_wildcard() const
{
    const std::string number = host();
    return number == "0.0.0.0" || number == "::";
}

std::string Address::host() const
{
    std::array<char, NI_MAXHOST> number = {};
    if (family() == AF_IB)
        return inet_ntop(AF_INET6, &infiniband_.sib_addr, number.data(), number.size());
    getnameinfo(raw(), sizeof(ipv6_), number.data(), number.size(), nullptr, 0, NI_NUMERICHOST);
    return number.data();
}

std::string Address::text() const
{
    return family() != AF_INET ? fmt::format("[{}]:{}", host(), port())
                               : fmt::format("{}:{}", host(), port());
}

sockaddr* Address::raw() const
{
    return reinterpret_cast<sockaddr*>(const_cast<sockaddr_in6*>(&ipv6_));
}

} // namespace cmxx::rdma
