/* SPDX-License-Identifier: GPL-2.0 */
/* Kprobes that send a call to a stand-in which fails. For x86-64. */
#pragma once

#include <linux/kprobes.h>

static notrace long no_pointer(void)
{
    return 0;
}

static notrace long no_memory(void)
{
    return -ENOMEM;
}

struct diversion {
    struct kprobe probe;
    long (*stand_in)(void);
    /* Optional: which calls may be diverted at all. */
    bool (*applies)(const struct pt_regs* regs);
};

/* The module's decision, as the function is entered. */
static bool is_due(const struct pt_regs* regs);

static int intercept(struct kprobe* probe, struct pt_regs* regs)
{
    const struct diversion* diversion = container_of(probe, struct diversion, probe);

    if ((diversion->applies && !diversion->applies(regs)) || !is_due(regs))
        return 0;
    regs->ip = (unsigned long)diversion->stand_in;
    return 1;
}

/* A probe that has one of these is never optimised into a jump, which would ignore the new ip. */
static void stay_unoptimised(struct kprobe* probe, struct pt_regs* regs, unsigned long flags) {}

/* Fills `probes`, for unregister_kprobes(). */
static int divert(struct diversion* diversions, struct kprobe** probes, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        probes[i] = &diversions[i].probe;
        probes[i]->pre_handler = intercept;
        probes[i]->post_handler = stay_unoptimised;
    }
    return register_kprobes(probes, count);
}
