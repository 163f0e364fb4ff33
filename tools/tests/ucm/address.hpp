// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <netinet/in.h>

#include <infiniband/ib.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace cmxx::ucm {

/// The network that tools/tests/ucm_guest.py gives a guest. It has no way out.
namespace host {
constexpr auto own = "192.0.2.1";
constexpr auto own_second = "192.0.2.2";
constexpr auto own6 = "2001:db8::1";
constexpr auto link_local = "fe80::1";
/// On the device's link, where nothing answers.
constexpr auto silent = "192.0.2.9";
constexpr auto silent6 = "2001:db8::9";
constexpr auto behind_gateway = "198.51.100.9";
/// On an interface that has no RDMA device.
constexpr auto without_device = "203.0.113.1";
constexpr auto unroutable = "203.0.113.200";
constexpr auto unroutable6 = "2001:db8:9::9";
constexpr uint32_t interface_index = 10;
} // namespace host

union Address {
    static Address any(sa_family_t family);
    /// A link-local address gets the device's interface as its scope.
    static Address ip(const char* text, uint16_t port = 0);
    static Address infiniband(const char* gid, uint16_t port_space, uint16_t port);

    uint16_t size() const;
    uint16_t port() const;
    void set_port(uint16_t port);
    bool is_wildcard_or_loopback() const;
    in6_addr gid() const;
    std::string text() const;

    /// As much as fits.
    void copy_to(auto& field) const
    {
        memcpy(&field, this, std::min(sizeof(field), sizeof(*this)));
    }

    sockaddr_ib ib;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sa_family_t family;
};

} // namespace cmxx::ucm
