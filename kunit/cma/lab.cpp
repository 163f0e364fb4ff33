// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/lab.hpp"

namespace cmxx::test {
namespace {

constexpr int far_network_id = 7;
constinit net* far = nullptr;

/// The router has only neighbour entries: the fake devices' cable carries a frame to any MAC.
constexpr const char* construction = R"(
ip -batch - <<END
netns add far
netns set far 7
link add soft0 multicast on up type dummy
address add 192.0.2.1/24 dev soft0
address add 192.0.2.2/24 dev soft0
address add 2001:db8::1/64 dev soft0 nodad
address add 2001:db8::2/64 dev soft0 nodad
link add soft1 up type dummy
address add 198.51.100.1/24 dev soft1
address add 2001:db8:1::1/64 dev soft1 nodad
link add near1 address 02:00:00:00:01:01 type veth peer far1 address 02:00:00:00:02:01 netns far
link add near2 address 02:00:00:00:01:02 type veth peer far2 address 02:00:00:00:02:02 netns far
link set near1 up
link set near2 up
link add near1.10 link near1 up type vlan id 10 egress-qos-map 6:5
address add 203.0.113.1/24 dev near1
address add 203.0.113.2/24 dev near2
address add 10.0.10.1/24 dev near1.10
address add 10.8.0.1/32 dev near1
address add 2001:db8:2::1/64 dev near1 nodad
address add fe80::1/64 dev near1 nodad
address add fe80::1/64 dev near1.10 nodad
address add fe80::1/64 dev near2 nodad
neighbour add 203.0.113.254 dev near1 lladdr 02:00:00:00:01:fe
route add 10.9.0.0/24 via 203.0.113.254 dev near1 src 10.8.0.1 hoplimit 33
END
ip -netns far -batch - <<END
link set lo up
link set far1 up
link set far2 up
link add far1.10 link far1 up type vlan id 10
address add 203.0.113.101/24 dev far1
address add 203.0.113.102/24 dev far2
address add 10.0.10.101/24 dev far1.10
address add 10.9.0.1/32 dev far1
address add 2001:db8:2::101/64 dev far1 nodad
address add fe80::101/64 dev far1 nodad
address add fe80::101/64 dev far1.10 nodad
address add fe80::101/64 dev far2 nodad
neighbour add 203.0.113.253 dev far1 lladdr 02:00:00:00:02:fe
route add 10.8.0.0/24 via 203.0.113.253 dev far1 src 10.9.0.1
END
rdma link add rxe0 type rxe netdev soft0
rdma link add siw0 type siw netdev soft1
)";

constexpr const char* demolition = R"(
rdma link delete rxe0
rdma link delete siw0
ip -batch - <<END
link delete soft0
link delete soft1
link delete near1
link delete near2
netns delete far
END
)";

} // namespace

net& far_network()
{
    return *far;
}

Address at(const char* host, u16 port, net& space)
{
    __kernel_sockaddr_storage parsed{};
    constexpr u16 either_family = 0;
    EXPECT_EQ(inet_pton_with_scope(&space, either_family, host, nullptr, &parsed), 0);
    Address address = Address::of(parsed);
    address.ip_port = port;
    return address;
}

Address at_gid(const char* gid, u64 service_id, u64 service_mask)
{
    Address address = Address::any(AF_IB);
    address.set_host(at(gid).host());
    address.pkey = 0xffff;
    address.ib.service_id = service_id;
    address.ib.service_mask = service_mask;
    return address;
}

bool has_host(const __kernel_sockaddr_storage& address, const char* host)
{
    return Address::of(address).host() == at(host).host();
}

Ref<net_device> interface(const char* name, net& space)
{
    return Ref<net_device>::adopt(dev_get_by_name(&space, name));
}

const char* device_name(const rdma_cm_id* id)
{
    return id->device ? ib_device_name(id->device) : "none";
}

int ids_on(const char* device)
{
    ib_device* found = ib_device_get_by_name(device, RDMA_DRIVER_UNKNOWN);
    if (!found)
        return -ENODEV;
    const Undo put([&] { ib_device_put(found); });
    return rdma_restrack_count(found, RDMA_RESTRACK_CM_ID, true);
}

bool shell(const char* script)
{
    return expect_numbers({__FILE__, __LINE__, script}, run_in_shell(script), 0);
}

} // namespace cmxx::test

using namespace cmxx::test;

int cmxx_module_start()
{
    if (run_in_shell(construction) == 0)
        far = get_net_ns_by_id(&init_net, far_network_id);
    return far ? 0 : -ENODEV;
}

void cmxx_module_stop()
{
    put_net(far);
    if (run_in_shell(demolition) != 0)
        log_warning("test network", "some of it is left", -EBUSY);
}
