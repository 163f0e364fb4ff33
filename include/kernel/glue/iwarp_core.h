/* SPDX-License-Identifier: GPL-2.0 */
/* What iw_cm alone uses: mostly ib_core's netlink socket, for the port mapper. */
#pragma once

#include <net/netlink.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>
#include <rdma/iw_portmap.h>
#include <rdma/rdma_netlink.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(enum iw_flags);
CMXX_INLINE(ib_device_try_get);
CMXX_SYMBOL(ib_device_put);
CMXX_VALUE(IWARP_QUEUE_FLAGS, (int)(WQ_UNBOUND | WQ_MEM_RECLAIM));
CMXX_SYMBOL(wait_for_completion_killable_timeout);
CMXX_HELPER(bool, is_near_null, (const void* pointer), return ZERO_OR_NULL_PTR(pointer));
CMXX_HELPER(void, wait_for_tasks_to_yield, (void), synchronize_rcu_tasks());

CMXX_TYPE(struct nlattr);
CMXX_TYPE(struct nlmsghdr);
CMXX_TYPE(struct rdma_nl_cbs);
CMXX_CONST(NLA_ALIGNTO);
CMXX_CONST(NLA_TYPE_MASK);
CMXX_CONST(NLM_F_REQUEST);
CMXX_CONST(RDMA_NL_ADMIN_PERM);
CMXX_SYMBOL(rdma_nl_chk_listeners);
CMXX_SYMBOL(rdma_nl_multicast);
CMXX_SYMBOL(rdma_nl_register);
CMXX_SYMBOL(rdma_nl_unicast);
CMXX_SYMBOL(rdma_nl_unicast_wait);
CMXX_SYMBOL(rdma_nl_unregister);
CMXX_INLINE(nlmsg_new);
CMXX_INLINE(skb_put_data);
CMXX_HELPER(const struct nlmsghdr*, netlink_request, (struct netlink_callback * call),
            return call->nlh);
CMXX_HELPER(u32, netlink_sender, (struct netlink_callback * call),
            return NETLINK_CB(call->skb).portid);

CMXX_CONST(RDMA_NL_IWCM);
CMXX_CONST(RDMA_NL_GROUP_IWPM);
CMXX_VALUE(IWPM_FIRST_TYPE, RDMA_NL_GET_TYPE(RDMA_NL_IWCM, 0));
CMXX_CONST(RDMA_NL_IWPM_REG_PID);
CMXX_CONST(RDMA_NL_IWPM_ADD_MAPPING);
CMXX_CONST(RDMA_NL_IWPM_QUERY_MAPPING);
CMXX_CONST(RDMA_NL_IWPM_REMOVE_MAPPING);
CMXX_CONST(RDMA_NL_IWPM_REMOTE_INFO);
CMXX_CONST(RDMA_NL_IWPM_HANDLE_ERR);
CMXX_CONST(RDMA_NL_IWPM_MAPINFO);
CMXX_CONST(RDMA_NL_IWPM_MAPINFO_NUM);
CMXX_CONST(RDMA_NL_IWPM_HELLO);
CMXX_CONST(RDMA_NL_IWPM_NUM_OPS);
CMXX_CONST(IWPM_DEVNAME_SIZE);
CMXX_CONST(IWPM_IFNAME_SIZE);
CMXX_CONST(IWPM_ULIBNAME_SIZE);
CMXX_CONST(IWPM_FLAGS_NO_PORT_MAP);
CMXX_CONST(IWPM_UABI_VERSION);
CMXX_CONST(IWPM_UABI_VERSION_MIN);
