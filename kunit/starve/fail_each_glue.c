// SPDX-License-Identifier: GPL-2.0
/*
 * fail_each.ko fails one allocation or user copy of the five unmodified modules in each life of a
 * sweep, in whichever context it happens. It needs the checked kernel. turns.cpp chooses which.
 */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>

#include "divert.h"
#include "turns.h"

static bool copies;
module_param(copies, bool, 0644);
MODULE_PARM_DESC(copies, "Fail user copies in place of allocations");

static char struck[TURNS_REPORT_SIZE];
module_param_string(struck, struck, sizeof(struck), 0444);
MODULE_PARM_DESC(struck, "This life's fault: module, call chain and caller; empty for none");

static int call_with_number(const char* text, const struct kernel_param* parameter)
{
    unsigned int value;
    const int status = kstrtouint(text, 0, &value);

    if (!status)
        ((void (*)(unsigned int))parameter->arg)(value);
    return status;
}

static void begin_life(unsigned int burst)
{
    if (burst)
        struck[0] = 0;
    turns_begin_life(burst);
}

static const struct kernel_param_ops command = {.set = call_with_number};
module_param_cb(sweep, &command, turns_begin_sweep, 0200);
MODULE_PARM_DESC(sweep, "Begins a sweep that fails up to so many repeats of each call chain");
module_param_cb(life, &command, begin_life, 0200);
MODULE_PARM_DESC(life, "Begins a life that meets so many failures in a row; zero ends it");

static struct list_head* all_modules;

const char* turns_module_at(unsigned long address, unsigned long* offset)
{
    struct module* module;

    if (address < MODULES_VADDR)
        return NULL;
    list_for_each_entry_lockless(module, all_modules, list)
    {
        if (within_module(address, module)) {
            const bool stays = within_module_core(address, module);

            *offset = stays ? address - (unsigned long)module->mem[MOD_TEXT].base : 0;
            return module->name;
        }
    }
    return NULL;
}

void turns_report(const char* module, unsigned long long chain, unsigned long caller)
{
    snprintf(struck, sizeof(struck), "%s %llx %pS", module, chain, (void*)caller);
}

static bool is_due(const struct pt_regs* regs)
{
    /* Further up a softirq's stack is the task that it interrupted. */
    enum { frames_in_softirq = 12 };
    unsigned long frames[64];
    const unsigned int most = in_serving_softirq() ? frames_in_softirq : ARRAY_SIZE(frames) - 1;

    if (!turns_is_living())
        return false;
    /* The function has no frame yet, so the unwinder misses its caller. */
    frames[0] = *(unsigned long*)regs->sp;
    return turns_strikes(frames, 1 + stack_trace_save(frames + 1, most, 0));
}

static bool is_copy(const struct pt_regs* regs)
{
    return copies;
}

static bool is_allocation(const struct pt_regs* regs)
{
    return !copies;
}

/* The flags are the second argument. They also give away the checkers' own records. */
static bool may_fail(const struct pt_regs* regs)
{
    const gfp_t flags = (__force gfp_t)regs->si;
    const bool is_kmemleaks = flags & __GFP_NOMEMALLOC;
    const bool is_debug_object = (flags & ~__GFP_ZERO) == (__GFP_HIGH | __GFP_NOWARN);

    return !copies && !(flags & __GFP_NOFAIL) && !is_kmemleaks && !is_debug_object;
}

static bool is_past_slabs(const struct pt_regs* regs)
{
    return regs->di > KMALLOC_MAX_CACHE_SIZE && may_fail(regs);
}

static notrace long yes(void)
{
    return 1;
}

static struct diversion diversions[] = {
    {{.symbol_name = "should_failslab"}, no_memory, may_fail},
    {{.symbol_name = "__kmalloc_noprof"}, no_pointer, is_past_slabs},
    {{.symbol_name = "__kvmalloc_node_noprof"}, no_pointer, is_allocation},
    {{.symbol_name = "__kmem_cache_create_args"}, no_pointer, is_allocation},
    {{.symbol_name = "dma_alloc_attrs"}, no_pointer, is_allocation},
    {{.symbol_name = "dma_pool_alloc"}, no_pointer, is_allocation},
    {{.symbol_name = "should_fail_usercopy"}, yes, is_copy},
};
static struct kprobe* probes[ARRAY_SIZE(diversions)];

static int __init start(void)
{
    /* The newest module comes first in the kernel's list. */
    all_modules = THIS_MODULE->list.prev;
    return divert(diversions, probes, ARRAY_SIZE(probes));
}
module_init(start);

static void __exit stop(void)
{
    unregister_kprobes(probes, ARRAY_SIZE(probes));
}
module_exit(stop);

MODULE_DESCRIPTION("Each allocation and user copy fails in turn (cmxx)");
MODULE_LICENSE("GPL");
