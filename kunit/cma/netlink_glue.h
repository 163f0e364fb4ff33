/* SPDX-License-Identifier: GPL-2.0 */
/* A netlink socket, for a suite that plays a program's part. */
#pragma once

#include <linux/genetlink.h>
#include <linux/net.h>
#include <linux/netlink.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct sockaddr_nl);
CMXX_CONST(AF_NETLINK);
CMXX_CONST(NETLINK_GENERIC);
CMXX_CONST(NETLINK_RDMA);
CMXX_CONST(NLMSG_DONE);
CMXX_CONST(NLMSG_ERROR);
CMXX_HELPER(int, netlink_open, (struct net * net, int protocol, struct socket** made),
            return sock_create_kern(net, AF_NETLINK, SOCK_RAW, protocol, made));
CMXX_HELPER(int, netlink_bind_to, (struct socket * socket, struct sockaddr_nl* address),
            return kernel_bind(socket, (void*)address, sizeof(*address)));
CMXX_HELPER(int, netlink_send, (struct socket * socket, const void* data, size_t size),
            struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
            struct msghdr message = {.msg_name = &kernel, .msg_namelen = sizeof(kernel)};
            struct kvec part = {(void*)data, size};
            return kernel_sendmsg(socket, &message, &part, 1, size));
CMXX_HELPER(int, netlink_poll, (struct socket * socket, void* data, size_t size),
            struct msghdr message = {};
            struct kvec part = {data, size};
            return kernel_recvmsg(socket, &message, &part, 1, size, MSG_DONTWAIT));
CMXX_HELPER(void, netlink_close, (struct socket * socket), sock_release(socket));

CMXX_TYPE(struct genlmsghdr);
CMXX_CONST(GENL_ID_CTRL);
CMXX_CONST(CTRL_CMD_GETFAMILY);
CMXX_CONST(CTRL_ATTR_FAMILY_ID);
CMXX_CONST(CTRL_ATTR_FAMILY_NAME);
CMXX_CONST(NLM_F_DUMP);
