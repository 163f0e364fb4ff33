// SPDX-License-Identifier: GPL-2.0
#include "kernel/glue/core.h"
#include "kernel/glue/rdma.h"
#include "kunit/bench/verbs_glue.h"

int verbs_bench_run(unsigned int work, unsigned int rounds, unsigned int batch);

static char* work = "";
module_param(work, charp, 0);
MODULE_PARM_DESC(work, "lives, sends, shared, datagrams or atomics");

static unsigned int rounds = 1000;
module_param(rounds, uint, 0);
MODULE_PARM_DESC(rounds, "How many times to do it");

static unsigned int batch = 1;
module_param(batch, uint, 0);
MODULE_PARM_DESC(batch, "How many requests to post, or QPs to have, at once, up to 32");

static int __init start(void)
{
    static const char* const works[] = {"lives", "sends", "shared", "datagrams", "atomics"};

    return verbs_bench_run(match_string(works, ARRAY_SIZE(works), work), rounds, batch);
}
module_init(start);

/* A module without this cannot be unloaded. */
static void __exit stop(void) {}
module_exit(stop);

MODULE_DESCRIPTION("Work for a verbs driver, through ib_core's kernel interface (cmxx)");
MODULE_LICENSE("GPL");
