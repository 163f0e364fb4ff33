// SPDX-License-Identifier: GPL-2.0
/// What a request for an IP address has at the start of its private data. IBA annex A11.
#pragma once

#include "kernel/address.hpp"

namespace cmxx::cma {

struct IpHeader {
    static IpHeader between(const Address& from, const Address& to)
    {
        IpHeader header{};
        header.ip_version = from.family == AF_INET ? 4 : 6;
        header.source_port = from.port();
        header.source = padded(from);
        header.destination = padded(to);
        return header;
    }

    /// A request for an AF_IB address may have anything here.
    bool is_present() const { return version == 0 && one_of(u8{ip_version}, 4, 6); }

    Address sender() const { return address(source, source_port); }
    Address receiver(u64 service_id) const
    {
        return address(destination, static_cast<u16>(service_id));
    }

    u8 version;
    Bits<u8, 7, 4> ip_version;
    Be16 source_port;
    Gid source;
    Gid destination;

private:
    /// An IPv4 address has only zeros before it.
    static Gid padded(const Address& address)
    {
        Gid host = address.host();
        if (address.family == AF_INET)
            host.low = host.ipv4();
        return host;
    }

    Address address(const Gid& host, u16 port) const
    {
        Address whole = Address::any(ip_version == 4 ? AF_INET : AF_INET6);
        whole.set_host(host);
        whole.ip_port = port;
        return whole;
    }
};
static_assert(sizeof(IpHeader) == 36);

} // namespace cmxx::cma
