// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "kunit/cma/glue.h"

int cmxx_module_start(void);
void cmxx_module_stop(void);

/* KUnit runs a module's suites after this. */
static int __init start(void)
{
    return cmxx_module_start();
}
module_init(start);

static void __exit stop(void)
{
    cmxx_module_stop();
}
module_exit(stop);
