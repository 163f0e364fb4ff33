// SPDX-License-Identifier: GPL-2.0
/// Interfaces, GID table entries, and finding the next hop without waiting.
#pragma once

#include "base/ref.hpp"
#include "kernel/address.hpp"
#include "kernel/lock.hpp"

namespace cmxx {

template <> struct Counting<net_device> {
    static void acquire(net_device& device) { dev_hold(&device); }
    static void release(net_device& device) { dev_put(&device); }
};

template <> struct Counting<const ib_gid_attr> {
    static void acquire(const ib_gid_attr& entry) { rdma_hold_gid_attr(&entry); }
    static void release(const ib_gid_attr& entry) { rdma_put_gid_attr(&entry); }
};

template <> struct Counting<dst_entry> {
    static void release(dst_entry& route) { dst_release(&route); }
};

template <> struct Counting<neighbour> {
    static void release(neighbour& entry) { neigh_release(&entry); }
};

using GidEntry = Ref<const ib_gid_attr>;

/// The result of a C function that returns a counted pointer or an ERR_PTR.
template <class T> Result<Ref<T>> adopt(T* pointer)
{
    return Ref<T>::adopt(TRY(check(pointer)));
}

/// An rdma_ah_attr, with its reference to the source GID.
struct AddressVector : rdma_ah_attr, Pinned {
    AddressVector() : rdma_ah_attr{} {}
    ~AddressVector() { rdma_destroy_ah_attr(this); }
};

/// The interface that `link` is bound to, if it still exists.
inline Result<Ref<net_device>> interface_of(const rdma_dev_addr& link)
{
    auto device = Ref<net_device>::adopt(dev_get_by_index(link.net, link.bound_dev_if));
    TRY(require(bool{device}, ENODEV));
    return device;
}

namespace route_detail {

inline Result<> to_own_address(const Address& destination, rdma_dev_addr& link)
{
    // The route says lo; the interface that has the address is the one to use.
    const int bound = std::exchange(link.bound_dev_if, 0);
    TRY(check(rdma_translate_ip(destination.raw(), &link)));
    if (bound && std::exchange(link.bound_dev_if, bound) != bound)
        TRY(check(rdma_translate_ip(destination.raw(), &link)));
    __builtin_memcpy(link.dst_dev_addr, link.src_dev_addr, sizeof(link.dst_dev_addr));
    return {};
}

inline Result<> to_neighbour(const Address& destination, dst_entry& route, rdma_dev_addr& link)
{
    const net_device* device = route_device(&route);
    const auto next = Ref<neighbour>::adopt(dst_neigh_lookup(&route, destination.ip()));
    TRY(require(next && (__atomic_load_n(&next->nud_state, __ATOMIC_ACQUIRE) & NUD_VALID), EAGAIN));
    neigh_ha_snapshot(reinterpret_cast<char*>(link.dst_dev_addr), next.get(), device);
    rdma_copy_src_l2_addr(&link, device);
    return {};
}

} // namespace route_detail

/// Fills in `link`, and `source` if it is zero, from the routing and neighbour tables as they are
/// now. After a failure both are unspecified: rdma_resolve_ip() can wait for a neighbour, and
/// knows the errno for everything else.
inline Result<> resolve_at_once(Address& source, const Address& destination, rdma_dev_addr& link)
{
    const RcuSection rcu;
    const bool ipv4 = destination.family == AF_INET;
    const auto route = TRY(adopt((ipv4 ? route_ipv4 : route_ipv6)(link.net, link.bound_dev_if,
                                                                  source.ip(), destination.ip())));
    const net_device* device = route_device(route.get());
    const bool routed = (ipv4 ? ipv4_route_has_gateway : ipv6_route_has_gateway)(route.get());
    // Across an InfiniBand router the answer comes from a daemon.
    TRY(require(!routed || device->type != ARPHRD_INFINIBAND, EAGAIN));

    link.hoplimit = ipv4 ? ip4_dst_hoplimit(route.get()) : ip6_dst_hoplimit(route.get());
    link.network = !routed ? RDMA_NETWORK_IB : ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
    if (device->flags & IFF_LOOPBACK)
        return route_detail::to_own_address(destination, link);
    // Kernels differ on a local route that does not name lo, as in a VRF.
    TRY(require(!(ipv4 ? ipv4_route_is_local : ipv6_route_is_local)(route.get()), EAGAIN));
    return route_detail::to_neighbour(destination, *route, link);
}

} // namespace cmxx
