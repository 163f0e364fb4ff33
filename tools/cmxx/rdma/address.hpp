// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cmxx::rdma {

/// An IPv4 or IPv6 address with a port.
class Address {
public:
    Address() = default;
    explicit Address(const sockaddr& address);

    /// Takes a number or a host name.
    static Address parse(const std::string& host);
    /// The addresses of this host's running interfaces, loopback aside, IPv4 first.
    static std::vector<Address> of_this_host();

    [[nodiscard]] Address with_port(std::uint16_t port) const;
    [[nodiscard]] std::uint16_t port() const { return ntohs(ipv6_.sin6_port); }
    [[nodiscard]] bool is_wildcard() const;
    [[nodiscard]] std::string host() const;
    [[nodiscard]] std::string text() const;

    /// librdmacm only reads addresses, but does not declare them const.
    [[nodiscard]] sockaddr* raw() const;

private:
    // Holds a sockaddr_in as well: it is shorter, and has its family and port in the same places.
    sockaddr_in6 ipv6_ = {};
};

} // namespace cmxx::rdma
