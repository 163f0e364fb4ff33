/* SPDX-License-Identifier: GPL-2.0 */
/* What the fake device and the fake port mapper need. */
#pragma once

#include <linux/cred.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct ib_port_data);
CMXX_HELPER(void, name_fake_device, (struct ib_device * device, const char* name),
            device->dev.init_name = name);
CMXX_HELPER(unsigned int, count_device_users, (struct ib_device * device),
            return refcount_read(&device->refcount));

CMXX_TYPE(struct sockaddr_nl);
CMXX_CONST(AF_NETLINK);
CMXX_CONST(NLMSG_DONE);
CMXX_CONST(NLMSG_ERROR);
CMXX_HELPER(int, rdma_socket_open, (struct socket * *made),
            return sock_create_kern(&init_net, AF_NETLINK, SOCK_RAW, NETLINK_RDMA, made));
CMXX_HELPER(int, rdma_socket_bind, (struct socket * socket, struct sockaddr_nl* address),
            return kernel_bind(socket, (void*)address, sizeof(*address)));
CMXX_HELPER(int, rdma_socket_send, (struct socket * socket, const void* data, size_t size),
            struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
            struct msghdr message = {.msg_name = &kernel, .msg_namelen = sizeof(kernel)};
            struct kvec part = {(void*)data, size};
            return kernel_sendmsg(socket, &message, &part, 1, size));
CMXX_HELPER(int, rdma_socket_poll, (struct socket * socket, void* data, size_t size),
            struct msghdr message = {};
            struct kvec part = {data, size};
            return kernel_recvmsg(socket, &message, &part, 1, size, MSG_DONTWAIT));
CMXX_HELPER(void, rdma_socket_close, (struct socket * socket), sock_release(socket));

/* For the rest of this thread's life. */
CMXX_HELPER(void, drop_net_admin, (void), struct cred* lesser = prepare_creds();
            cap_lower(lesser->cap_effective, CAP_NET_ADMIN); commit_creds(lesser));
CMXX_VALUE(NOT_PERMITTED, EPERM);
