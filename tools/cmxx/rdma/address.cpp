// SPDX-License-Identifier: GPL-2.0
#include "rdma/address.hpp"

#include "error.hpp"
#include "owned.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <cstring>

namespace cmxx::rdma {

Address::Address(const sockaddr& address)
{
    std::memcpy(&ipv6_, &address,
                address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
}

Address Address::parse(const std::string& host)
{
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), nullptr, nullptr, &found))
        fail("'{}' is not an IP address or a known host: {}", host, gai_strerror(error));
    const Owned<addrinfo, freeaddrinfo> list(found);
    return Address(*list->ai_addr);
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
    copy.ipv6_.sin6_port = htons(port);
    return copy;
}

bool Address::is_wildcard() const
{
    const std::string number = host();
    return number == "0.0.0.0" || number == "::";
}

std::string Address::host() const
{
    std::array<char, NI_MAXHOST> number = {};
    getnameinfo(raw(), sizeof(ipv6_), number.data(), number.size(), nullptr, 0, NI_NUMERICHOST);
    return number.data();
}

std::string Address::text() const
{
    return ipv6_.sin6_family == AF_INET6 ? fmt::format("[{}]:{}", host(), port())
                                         : fmt::format("{}:{}", host(), port());
}

sockaddr* Address::raw() const
{
    return reinterpret_cast<sockaddr*>(const_cast<sockaddr_in6*>(&ipv6_));
}

} // namespace cmxx::rdma
