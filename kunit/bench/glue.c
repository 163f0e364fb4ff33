// SPDX-License-Identifier: GPL-2.0
#include <linux/inet.h>

#include "kernel/glue/core.h"

int cm_bench_run(struct sockaddr* address, unsigned int lives, unsigned int in_flight);

static char* address = "";
module_param(address, charp, 0);
MODULE_PARM_DESC(address, "An IP address of a RoCE device on this host");

static unsigned int lives = 1000;
module_param(lives, uint, 0);
MODULE_PARM_DESC(lives, "How many connections to make and end");

static unsigned int in_flight = 1;
module_param(in_flight, uint, 0);
MODULE_PARM_DESC(in_flight, "How many of them at a time, up to 1024");

static int __init start(void)
{
    struct sockaddr_storage parsed = {};

    return inet_pton_with_scope(&init_net, AF_UNSPEC, address, NULL, &parsed)
               ?: cm_bench_run((struct sockaddr*)&parsed, lives, in_flight);
}
module_init(start);

/* A module without this cannot be unloaded. */
static void __exit stop(void) {}
module_exit(stop);

MODULE_DESCRIPTION("Connection lives through rdma_cm's kernel interface (cmxx)");
MODULE_LICENSE("GPL");
