// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <netinet/in.h>
#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cmxx::rdma {

/// An IPv4 address, an IPv6 address or an InfiniBand GID, with a port.
class Address {
public:
    Address() = default;
    explicit Address(const sockaddr& address);

    /// Takes a number or a host name.
    static Address parse(const std::string& host, int family = AF_UNSPEC);
    /// In the default partition.
    static Address of_gid(const ibv_gid& gid);
    /// The addresses of this host's running interfaces, loopback aside, IPv4 first.
    static std::vector<Address> of_this_host();

    [[nodiscard]] Address with_port(std::uint16_t port) const;
    [[nodiscard]] std::uint16_t port() const;
    [[nodiscard]] int family() const { return ipv6_.sin6_family; }
    /// Where its connections are made.
    [[nodiscard]] rdma_port_space port_space() const;
    [[nodiscard]] bool is_link_local() const;
    [[nodiscard]] bool is_wildcard() const;
    [[nodiscard]] std::string host() const;
    [[nodiscard]] std::string text() const;

    /// librdmacm only reads addresses, but does not declare them const.
    [[nodiscard]] sockaddr* raw() const;

private:
    union {
        sockaddr_ib infiniband_ = {};
        // Holds a sockaddr_in too: it is shorter, and has its family and port in the same places.
        sockaddr_in6 ipv6_;
    };
};

} // namespace cmxx::rdma
