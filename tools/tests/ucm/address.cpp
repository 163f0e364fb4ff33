// SPDX-License-Identifier: GPL-2.0
#include "address.hpp"

#include <arpa/inet.h>

#include "tools/cmxx/error.hpp"

namespace cmxx::ucm {

Address Address::any(sa_family_t family)
{
    Address made{};
    made.family = family;
    return made;
}

Address Address::ip(const char* text, uint16_t port)
{
    Address made{};
    if (inet_pton(AF_INET, text, &made.v4.sin_addr) == 1)
        made.family = AF_INET;
    else if (inet_pton(AF_INET6, text, &made.v6.sin6_addr) == 1)
        made.family = AF_INET6;
    else
        fail("{} is not an address", text);
    if (IN6_IS_ADDR_LINKLOCAL(&made.v6.sin6_addr))
        made.v6.sin6_scope_id = host::interface_index;
    made.set_port(port);
    return made;
}

Address Address::infiniband(const char* gid, uint16_t port_space, uint16_t port)
{
    Address made{};
    made.family = AF_IB;
    made.ib.sib_pkey = 0xffff;
    const in6_addr bytes = ip(gid).gid();
    memcpy(&made.ib.sib_addr, &bytes, sizeof(bytes));
    made.ib.sib_sid = htobe64(uint64_t{port_space} << 16 | port);
    made.ib.sib_sid_mask = ~0ULL;
    return made;
}

uint16_t Address::size() const
{
    if (family == AF_INET)
        return sizeof(v4);
    if (family == AF_INET6)
        return sizeof(v6);
    return family == AF_IB ? sizeof(ib) : 0;
}

uint16_t Address::port() const
{
    return family == AF_IB ? be64toh(ib.sib_sid) : be16toh(v4.sin_port);
}

void Address::set_port(uint16_t port)
{
    if (family == AF_IB)
        ib.sib_sid = htobe64((be64toh(ib.sib_sid) & ~0xffffULL) | port);
    else
        v4.sin_port = htobe16(port);
}

bool Address::is_wildcard_or_loopback() const
{
    if (family == AF_INET)
        return !v4.sin_addr.s_addr || be32toh(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr) || IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
}

in6_addr Address::gid() const
{
    if (family != AF_INET)
        return v6.sin6_addr;
    in6_addr mapped{};
    mapped.s6_addr32[2] = htobe32(0xffff);
    mapped.s6_addr32[3] = v4.sin_addr.s_addr;
    return mapped;
}

std::string Address::text() const
{
    char name[INET6_ADDRSTRLEN];
    if (family == AF_INET)
        return fmt::format("{}:{}", inet_ntop(AF_INET, &v4.sin_addr, name, sizeof(name)), port());
    inet_ntop(AF_INET6, &v6.sin6_addr, name, sizeof(name));
    if (family == AF_INET6)
        return fmt::format("[{}%{}]:{}", name, v6.sin6_scope_id, port());
    if (family == AF_IB)
        return fmt::format("ib[{}]:{:x}/{:x}", name, be64toh(ib.sib_sid), be64toh(ib.sib_sid_mask));
    return fmt::format("family-{}", family);
}

} // namespace cmxx::ucm
