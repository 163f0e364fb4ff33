// SPDX-License-Identifier: GPL-2.0
#include <linux/inet.h>

#include "kernel/glue/core.h"
#include "kernel/glue/rdma.h"

unsigned int cm_stress_seed(void);
int cm_stress_address(unsigned int choice, const char* port, void* address);
bool cm_stress_hold_device(struct ib_device* device);
void cm_stress_expect(bool kept, const char* promise);
void cm_stress_report(const char* what, const char* event, unsigned int times);

static unsigned int seed;
module_param(seed, uint, 0);
MODULE_PARM_DESC(seed, "For every choice");

static char* addresses[16];
static unsigned int address_count;
module_param_array(addresses, charp, &address_count, 0);
MODULE_PARM_DESC(addresses, "IP addresses of this host, to listen on and connect to");

unsigned int cm_stress_seed(void)
{
    return seed;
}

int cm_stress_address(unsigned int choice, const char* port, void* address)
{
    if (!address_count)
        return -EINVAL;
    return inet_pton_with_scope(&init_net, AF_UNSPEC, addresses[choice % address_count], port,
                                address);
}

bool cm_stress_hold_device(struct ib_device* device)
{
    return ib_device_try_get(device);
}

void cm_stress_expect(bool kept, const char* promise)
{
    WARN(!kept, KBUILD_MODNAME ": a promise was broken: %s\n", promise);
}

void cm_stress_report(const char* what, const char* event, unsigned int times)
{
    pr_info(KBUILD_MODNAME " counts %s%s: %u\n", what, event, times);
}

CMXX_MODULE("A consumer of rdma_cm that acts at random until it is unloaded");
