// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the allocations of an unmodified hermon.ko fail, on kernels built without fault injection.
 * A kprobe diverts each allocating function to one that fails. Load it after hermon, on x86-64.
 */
#include <linux/kallsyms.h>
#include <linux/module.h>

#include "divert.h"

static int allowed = -1;
module_param(allowed, int, 0644);
MODULE_PARM_DESC(allowed, "Allocations that may still succeed; negative for any number");

static int refusals;
module_param(refusals, int, 0644);
MODULE_PARM_DESC(refusals, "Allocations to refuse after those; it counts down");

static struct diversion allocators[] = {
    {{.symbol_name = "hermon:cmxx_kmalloc"}, no_pointer},
    {{.symbol_name = "hermon:cmxx_kvcalloc"}, no_pointer},
    {{.symbol_name = "dma_alloc_attrs"}, no_pointer},
    {{.symbol_name = "dma_pool_create"}, no_pointer},
    {{.symbol_name = "dma_pool_alloc"}, no_pointer},
    {{.symbol_name = "pci_iomap_range"}, no_pointer},
    {{.symbol_name = "_ib_alloc_device"}, no_pointer},
    {{.symbol_name = "pci_request_regions"}, no_memory},
    {{.symbol_name = "pci_save_state"}, no_memory},
    {{.symbol_name = "pci_alloc_irq_vectors"}, no_memory},
    {{.symbol_name = "request_threaded_irq"}, no_memory},
    {{.symbol_name = "ib_register_device"}, no_memory},
};

static bool is_due(const struct pt_regs* regs)
{
    const unsigned long caller = *(unsigned long*)regs->sp;
    char name[KSYM_SYMBOL_LEN];

    if (allowed < 0 || !refusals)
        return false;
    sprint_symbol(name, caller);
    if (!strstr(name, "[hermon]"))
        return false;
    if (allowed) {
        --allowed;
        return false;
    }
    --refusals;
    return true;
}

static struct kprobe* probes[ARRAY_SIZE(allocators)];

static int __init start(void)
{
    return divert(allocators, probes, ARRAY_SIZE(probes));
}
module_init(start);

static void __exit stop(void)
{
    unregister_kprobes(probes, ARRAY_SIZE(probes));
}
module_exit(stop);

MODULE_DESCRIPTION("Failed allocations for the ConnectX driver's tests (cmxx)");
MODULE_LICENSE("GPL");
