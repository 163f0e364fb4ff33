// SPDX-License-Identifier: GPL-2.0
/// The network that the suites run on. It stands for as long as their module is loaded.
///
///     rxe0 on soft0    192.0.2.1, .2, 2001:db8::1, ::2
///     siw0 on soft1    198.51.100.1, 2001:db8:1::1
///
/// Two cables lead to a second namespace, and each test puts its own fake devices on them.
///
///     near1     203.0.113.1   fe80::1  ---  far1     203.0.113.101  fe80::101
///               10.8.0.1      --- a router ---       10.9.0.1
///     near1.10  10.0.10.1     fe80::1  ---  far1.10  10.0.10.101    fe80::101
///     near2     203.0.113.2   fe80::1  ---  far2     203.0.113.102  fe80::101
///
/// near1 and far1 also have 2001:db8:2::1 and ::101.
#pragma once

#include "kernel/memory.hpp"
#include "kernel/route.hpp"
#include "kunit/test.hpp"

namespace cmxx::test {

inline constexpr const char* on_rxe = "192.0.2.1";
inline constexpr const char* on_siw = "198.51.100.1";

/// 02:00:00:00:`side`:`unit`.
using Mac = std::array<u8, ETH_ALEN>;
constexpr Mac mac(u8 side, u8 unit)
{
    return {2, 0, 0, 0, side, unit};
}
inline constexpr u8 near_side = 1;
inline constexpr u8 far_side = 2;

net& far_network();

/// `host` may end in %interface. A GID is written as an IPv6 address.
Address at(const char* host, u16 port = 0, net& space = init_net);
Address at_gid(const char* gid, u64 service_id = 0, u64 service_mask = ~0ULL);
bool has_host(const __kernel_sockaddr_storage& address, const char* host);

Ref<net_device> interface(const char* name, net& space = init_net);
const char* device_name(const rdma_cm_id* id);
/// How many ids `rdma resource show` lists for the device.
int ids_on(const char* device);

/// Runs a script, and fails the test if it fails.
bool shell(const char* script);

/// A change to the network that lasts until the end of the scope.
class [[nodiscard]] Change : Pinned {
public:
    Change(const char* script, const char* undo) : undo_(undo) { shell(script); }
    ~Change() { shell(undo_); }

private:
    const char* undo_;
};

} // namespace cmxx::test
