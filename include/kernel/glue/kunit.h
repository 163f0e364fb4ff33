/* SPDX-License-Identifier: GPL-2.0 */
/* KUnit, and what tests need of the kernel besides. */
#pragma once

#include <kunit/test.h>
#include <linux/kthread.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct kunit_case);
CMXX_TYPE(struct kunit_suite);
CMXX_INLINE(kunit_set_failure);
CMXX_HELPER(void, kunit_report, (struct kunit * test, const char* text),
            kunit_err(test, "%s\n", text));
CMXX_HELPER(void, kunit_set_skipped, (struct kunit * test, const char* reason),
            kunit_mark_skipped(test, "%s", reason));
CMXX_SYMBOL(scnprintf);

CMXX_SYMBOL(kthread_stop);
CMXX_HELPER(struct task_struct*, kthread_start, (int (*run)(void*), void* argument),
            struct task_struct* task = kthread_create(run, argument, "cmxx_test");
            if (!IS_ERR(task)) wake_up_process(get_task_struct(task)); return task);
CMXX_INLINE(put_task_struct);
