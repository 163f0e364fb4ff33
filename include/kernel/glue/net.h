/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, interfaces, routes, neighbours and namespaces. */
#pragma once

#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/netevent.h>
#include <net/netns/generic.h>
#include <net/route.h>

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

CMXX_CONST(AF_INET);
CMXX_CONST(AF_INET6);
CMXX_CONST(AF_IB);
CMXX_CONST(ARPHRD_ETHER);
CMXX_CONST(ARPHRD_INFINIBAND);
CMXX_CONST(ETH_ALEN);
CMXX_CONST(IPV6_DEFAULT_HOPLIMIT);
CMXX_CONST(PROT_SOCK);
CMXX_CONST(VLAN_PRIO_MASK);
CMXX_CONST(VLAN_PRIO_SHIFT);
CMXX_VALUE(NEXT_HEADER_UDP, (int)IPPROTO_UDP);
CMXX_TYPE(struct sockaddr_storage);
CMXX_INLINE(ip_ib_mc_map);
CMXX_INLINE(ipv6_ib_mc_map);
CMXX_HELPER(bool, may_bind_privileged_port, (void), return capable(CAP_NET_BIND_SERVICE));

CMXX_TYPE(struct pernet_operations);
CMXX_SYMBOL(init_net);
CMXX_SYMBOL(register_pernet_subsys);
CMXX_SYMBOL(unregister_pernet_subsys);
CMXX_INLINE(get_net);
CMXX_INLINE(put_net);
CMXX_INLINE(net_generic);
CMXX_HELPER(struct net*, current_net, (void), return current->nsproxy->net_ns);
CMXX_HELPER(bool, net_binds_v6_only, (struct net * net), return net->ipv6.sysctl.bindv6only);
CMXX_HELPER(void, inet_get_local_port_range, (struct net * net, int* low, int* high),
            inet_get_local_port_range(net, low, high));

CMXX_TYPE(struct net_device);
CMXX_TYPE(struct netdev_nested_priv);
CMXX_TYPE(enum net_device_flags);
CMXX_SYMBOL(dev_get_by_index);
CMXX_SYMBOL(dev_get_by_index_rcu);
CMXX_SYMBOL(netdev_walk_all_lower_dev_rcu);
CMXX_INLINE(dev_hold);
CMXX_INLINE(dev_put);
CMXX_INLINE(dev_net);
CMXX_INLINE(is_vlan_dev);
CMXX_INLINE(netdev_get_prio_tc_map);
CMXX_INLINE(netif_is_bond_master);
CMXX_INLINE(rt_tos2priority);
CMXX_INLINE(vlan_dev_get_egress_qos_mask);
CMXX_HELPER(struct net_device*, vlan_dev_real_dev, (const struct net_device* dev),
            return vlan_dev_real_dev(dev));

CMXX_SYMBOL(rtnl_lock);
CMXX_SYMBOL(rtnl_unlock);
CMXX_SYMBOL(ip_mc_inc_group);
CMXX_INLINE(ip_mc_dec_group);
CMXX_INLINE(__in_dev_get_rtnl);
CMXX_HELPER(int, igmp_members, (struct net_device * interface, __be32 group),
            struct ip_mc_list* joined = rtnl_dereference(__in_dev_get_rtnl(interface)->mc_list);
            while (joined && joined->multiaddr != group)
                joined = rtnl_dereference(joined->next_rcu);
            return joined ? joined->users : 0);

CMXX_CONST(NOTIFY_DONE);
CMXX_TYPE(struct notifier_block);
CMXX_TYPE(enum netdev_cmd);
CMXX_TYPE(enum netevent_notif_type);
CMXX_SYMBOL(register_netdevice_notifier);
CMXX_SYMBOL(unregister_netdevice_notifier);
CMXX_SYMBOL(register_netevent_notifier);
CMXX_SYMBOL(unregister_netevent_notifier);
CMXX_HELPER(struct net_device*, notified_net_device, (void* info),
            return netdev_notifier_info_to_dev(info));

#if !CMXX_SINCE(7, 3)
#define ip6_dst_lookup_flow ipv6_stub->ipv6_dst_lookup_flow
#endif

/* Route look-ups. Each returns a counted route or an error pointer, and fills in the source. */
CMXX_HELPER(struct dst_entry*, route_ipv4,
            (struct net * net, int interface, void* from, const void* to), struct flowi4 flow = {};
            struct rtable * route; flow.flowi4_oif = interface; flow.saddr = *(__be32*)from;
            flow.daddr = *(const __be32*)to; route = ip_route_output_key(net, &flow);
            *(__be32*)from = flow.saddr; return (struct dst_entry*)route);
CMXX_HELPER(struct dst_entry*, route_ipv6,
            (struct net * net, int interface, void* from, const void* to), struct flowi6 flow = {};
            struct dst_entry * route; flow.flowi6_oif = interface;
            flow.saddr = *(struct in6_addr*)from; flow.daddr = *(const struct in6_addr*)to;
            route = ip6_dst_lookup_flow(net, NULL, &flow, NULL);
            *(struct in6_addr*)from = flow.saddr; return route);
CMXX_HELPER(bool, ipv4_route_has_gateway, (struct dst_entry * route),
            return ((struct rtable*)route)->rt_uses_gateway);
CMXX_HELPER(bool, ipv6_route_has_gateway, (struct dst_entry * route),
            return ((struct rt6_info*)route)->rt6i_flags & RTF_GATEWAY);
CMXX_HELPER(bool, ipv4_route_is_local, (struct dst_entry * route),
            return ((struct rtable*)route)->rt_type == RTN_LOCAL);
CMXX_HELPER(bool, ipv6_route_is_local, (struct dst_entry * route),
            return ((struct rt6_info*)route)->rt6i_flags & RTF_LOCAL);
CMXX_HELPER(struct net_device*, route_device, (struct dst_entry * route),
            return READ_ONCE(route->dev));
CMXX_INLINE(ip4_dst_hoplimit);
CMXX_SYMBOL(ip6_dst_hoplimit);
CMXX_SYMBOL(dst_release);

/* Under RCU: the interface that the routing table names, which for a local address is not lo. */
CMXX_HELPER(struct net_device*, ipv4_table_device,
            (struct net_device * dev, __be32 from, __be32 to), struct flowi4 flow = {};
            struct fib_result found; flow.flowi4_oif = dev->ifindex; flow.saddr = from;
            flow.daddr = to;
            return fib_lookup(dev_net(dev), &flow, &found, 0) ? NULL : FIB_RES_DEV(found));
CMXX_HELPER(struct dst_entry*, ipv6_table_route,
            (struct net_device * dev, const void* from, const void* to, bool strict),
            return (struct dst_entry*)rt6_lookup(dev_net(dev), to, from, dev->ifindex, NULL,
                                                 strict));
CMXX_HELPER(struct net_device*, ipv6_table_device, (struct dst_entry * route),
            return ((struct rt6_info*)route)->rt6i_idev->dev);

CMXX_TYPE(struct neighbour);
CMXX_CONST(NUD_VALID);
CMXX_INLINE(dst_neigh_lookup);
CMXX_INLINE(neigh_ha_snapshot);
CMXX_INLINE(neigh_release);
CMXX_HELPER(int, neighbour_family, (const struct neighbour* entry), return entry->tbl->family);
