// SPDX-License-Identifier: GPL-2.0
/// Socket addresses of the three families that RDMA uses.
#pragma once

#include "base/gid.hpp"
#include "kernel/linux.hpp"

namespace cmxx {

/// Overlays a sockaddr. A caller's may be no longer than its family needs, so copy with assign().
class Address {
public:
    Address() = default;
    Address(const Address& other) { assign(other); }
    Address& operator=(const Address&) = delete;

    template <class Raw> static auto& of(Raw& raw)
    {
        using View = std::conditional_t<std::is_const_v<Raw>, const Address, Address>;
        return reinterpret_cast<View&>(raw);
    }

    static Address any(u16 family)
    {
        Address address;
        address.family = family;
        return address;
    }

    /// IPv4 if the GID is a mapped address, IPv6 otherwise.
    static Address of_gid(const Gid& gid)
    {
        Address address = any(gid.is_ipv4() ? AF_INET : AF_INET6);
        address.set_host(gid);
        return address;
    }

    sockaddr* raw() { return reinterpret_cast<sockaddr*>(this); }
    const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(this); }

    /// Zero for a family that RDMA does not use.
    size_t size() const
    {
        return family == AF_INET ? 16 : family == AF_INET6 ? 28 : family == AF_IB ? 48 : 0;
    }

    void assign(const Address& other)
    {
        // Sizes known at compile time become a few moves.
        void* to = this;
        if (other.family == AF_INET)
            __builtin_memmove(to, &other, 16);
        else
            __builtin_memmove(to, &other, other.size());
    }

    bool is_ip() const { return one_of(family, AF_INET, AF_INET6); }

    Gid host() const { return family == AF_INET ? Gid::of_ipv4(ipv4) : wide_host; }

    void set_host(const Gid& gid)
    {
        if (family == AF_INET)
            ipv4 = gid.ipv4();
        else
            wide_host = gid;
    }

    /// The host part alone, as routing and neighbour tables take it.
    void* ip() { return family == AF_INET ? static_cast<void*>(&ipv4) : &wide_host; }
    const void* ip() const { return const_cast<Address*>(this)->ip(); }

    u16 port() const
    {
        if (family == AF_IB)
            return static_cast<u16>(ib.service_id & ib.service_mask);
        return is_ip() ? u16{ip_port} : 0;
    }

    bool is_zero() const { return family == AF_INET ? ipv4 == 0 : size() && wide_host == Gid{}; }

    bool is_loopback() const
    {
        if (family == AF_INET)
            return ipv4 >> 24 == 127;
        return size() && wide_host.high == 0 && wide_host.low == 1;
    }

    /// RDMA does not run over lo, so a loopback address stands for any device, as zero does.
    bool is_wildcard() const { return is_zero() || is_loopback(); }

    void set_loopback()
    {
        Gid one{};
        one.low = 1;
        set_host(family == AF_INET ? Gid::of_ipv4(0x7f000001) : one);
    }

    /// fe80::/10, or multicast of link scope.
    bool is_link_local() const
    {
        if (family != AF_INET6)
            return false;
        const u64 prefix = wide_host.high >> 48;
        return prefix >> 6 == 0xfe80 >> 6 || (prefix & 0xff0f) == 0xff02;
    }

    bool same_host(const Address& other) const
    {
        return family == other.family && host() == other.host() &&
               (!is_link_local() || scope == other.scope);
    }

    u16 family = 0;
    union {
        Be16 ip_port{};
        Be16 pkey;
    };
    union {
        Be32 ipv4{};
        Be32 flow_info;
    };
    Gid wide_host{};
    union {
        struct {
            Be64 service_id;
            Be64 service_mask;
            std::array<u32, 2> scope;
        } ib{};
        /// IPv6: the interface of a link-local address.
        u32 scope;
    };
};
static_assert(sizeof(Address) == 48);

} // namespace cmxx
