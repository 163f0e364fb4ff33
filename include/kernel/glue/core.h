/* SPDX-License-Identifier: GPL-2.0 */
/* Memory, locks, deferred work and time: what every module uses. */
#pragma once

#include <linux/bitmap.h>
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/elfnote.h>
#include <linux/hrtimer.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/random.h>
#include <linux/rcupdate.h>
#include <linux/refcount.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/sysctl.h>
#include <linux/sysfs.h>
#include <linux/timer.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

#include "cm/version.h"
#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

CMXX_CONST(EACCES);
CMXX_CONST(EADDRINUSE);
CMXX_CONST(EADDRNOTAVAIL);
CMXX_CONST(EAFNOSUPPORT);
CMXX_CONST(EAGAIN);
CMXX_CONST(EALREADY);
CMXX_CONST(EBUSY);
CMXX_CONST(ECONNABORTED);
CMXX_CONST(ECONNREFUSED);
CMXX_CONST(ECONNRESET);
CMXX_CONST(EFAULT);
CMXX_CONST(EHOSTUNREACH);
CMXX_CONST(EINVAL);
CMXX_CONST(EIO);
CMXX_CONST(EISCONN);
CMXX_CONST(ENETUNREACH);
CMXX_CONST(ENODATA);
CMXX_CONST(ENOBUFS);
CMXX_CONST(ENODEV);
CMXX_CONST(ENOENT);
CMXX_CONST(ENOMEM);
CMXX_CONST(ENOSPC);
CMXX_CONST(ENOSYS);
CMXX_CONST(ENOTSUPP);
CMXX_CONST(ENXIO);
CMXX_CONST(EOPNOTSUPP);
CMXX_CONST(EPROTONOSUPPORT);
CMXX_CONST(ETIMEDOUT);
CMXX_CONST(MAX_ERRNO);

CMXX_SYMBOL(__this_module);
CMXX_SYMBOL(get_random_u32);
CMXX_SYMBOL(get_random_u64);
CMXX_HELPER(void, log_warning, (const char* subject, const char* text, int error),
            pr_warn_ratelimited(KBUILD_MODNAME ": %s: %s (%pe)\n", subject, text, ERR_PTR(error)));

CMXX_CONST(GFP_ATOMIC);
CMXX_CONST(GFP_KERNEL);
CMXX_CONST(GFP_KERNEL_ACCOUNT);
CMXX_CONST(__GFP_NOFAIL);
CMXX_CONST(KMALLOC_MAX_SIZE);
CMXX_VALUE(GFP_OPPORTUNISTIC, GFP_NOWAIT | __GFP_NOWARN);
/* Does not sleep, and is charged even to a cgroup that is full. */
CMXX_VALUE(GFP_ON_CREDIT, GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
CMXX_HELPER(struct mem_cgroup*, account_of_current, (void),
            return get_mem_cgroup_from_mm(current->mm));
CMXX_HELPER(void, mem_cgroup_put, (struct mem_cgroup * group), mem_cgroup_put(group));
CMXX_HELPER(struct mem_cgroup*, set_active_memcg, (struct mem_cgroup * group),
            return set_active_memcg(group));
CMXX_CONST(SMP_CACHE_BYTES);
CMXX_SYMBOL(kfree);
CMXX_SYMBOL(kmem_cache_destroy);
CMXX_SYMBOL(kmem_cache_free);
CMXX_HELPER(void*, kmalloc, (size_t size, gfp_t flags), return kmalloc(size, flags));
CMXX_SYMBOL(kvfree);
CMXX_HELPER(void*, kvcalloc, (size_t count, size_t size, gfp_t flags),
            return kvcalloc(count, size, flags));
CMXX_HELPER(void*, kmem_cache_alloc, (struct kmem_cache * cache, gfp_t flags),
            return kmem_cache_alloc(cache, flags));
CMXX_HELPER(struct kmem_cache*, kmem_cache_create, (const char* name, size_t size, size_t align),
            return kmem_cache_create(name, size, align, SLAB_ACCOUNT, NULL));

CMXX_INLINE(bitmap_find_next_zero_area);
CMXX_INLINE(bitmap_set);
CMXX_INLINE(bitmap_clear);

CMXX_HELPER(void, refcount_init, (refcount_t * count), refcount_set(count, 1));
CMXX_INLINE(refcount_read);
CMXX_INLINE(refcount_inc);
CMXX_INLINE(refcount_inc_not_zero);
CMXX_INLINE(refcount_dec_and_test);

CMXX_TYPE(struct lock_class_key);
CMXX_HELPER(void, spin_lock_init, (spinlock_t * lock, struct lock_class_key* key, const char* name),
            spin_lock_init(lock);
            lockdep_set_class_and_name(lock, key, name));
/* sparse cannot follow a lock into C++, so each of these ends its count where it began. */
CMXX_HELPER(void, spin_lock, (spinlock_t * lock), spin_lock(lock); __release(lock));
CMXX_HELPER(void, spin_unlock, (spinlock_t * lock), __acquire(lock); spin_unlock(lock));
CMXX_HELPER(unsigned long, spin_lock_irqsave, (spinlock_t * lock), unsigned long flags;
            spin_lock_irqsave(lock, flags); __release(lock); return flags);
CMXX_HELPER(void, spin_unlock_irqrestore, (spinlock_t * lock, unsigned long flags), __acquire(lock);
            spin_unlock_irqrestore(lock, flags));
CMXX_HELPER(void, mutex_init, (struct mutex * lock, struct lock_class_key* key, const char* name),
            __mutex_init(lock, name, key));
CMXX_HELPER(void, mutex_lock_nested, (struct mutex * lock, unsigned int depth),
            mutex_lock_nested(lock, depth));
CMXX_HELPER(bool, mutex_trylock, (struct mutex * lock), return mutex_trylock(lock));
CMXX_SYMBOL(mutex_unlock);
CMXX_INLINE(rcu_read_lock);
CMXX_INLINE(rcu_read_unlock);
CMXX_SYMBOL(synchronize_rcu);
CMXX_INLINE(init_completion);
CMXX_SYMBOL(complete);
CMXX_SYMBOL(wait_for_completion);
CMXX_SYMBOL(wait_for_completion_timeout);
CMXX_HELPER(void, cond_resched, (void), cond_resched());

CMXX_CONST(WQ_UNBOUND);
#if CMXX_SINCE(6, 17)
CMXX_CONST(WQ_PERCPU);
#else
CMXX_VALUE(WQ_PERCPU, 0);
#endif
CMXX_SYMBOL(destroy_workqueue);
CMXX_INLINE(queue_work);
CMXX_INLINE(mod_delayed_work);
CMXX_INLINE(queue_delayed_work);
CMXX_SYMBOL(cancel_delayed_work_sync);
CMXX_HELPER(void, init_delayed_work, (struct delayed_work * work, work_func_t run),
            INIT_DELAYED_WORK(work, run));
CMXX_TYPE(struct delayed_work);
CMXX_HELPER(struct workqueue_struct*, alloc_workqueue, (const char* name, int flags, int active),
            return alloc_workqueue("%s", flags, active, name));
CMXX_HELPER(void, flush_workqueue, (struct workqueue_struct * queue), __flush_workqueue(queue));
CMXX_HELPER(void, init_work, (struct work_struct * work, work_func_t run), INIT_WORK(work, run));

CMXX_CONST(HZ);
CMXX_SYMBOL(msleep);
CMXX_SYMBOL(mod_timer);
CMXX_HELPER(u64, get_jiffies_64, (void), return get_jiffies_64());
CMXX_HELPER(int, timer_delete, (struct timer_list * timer), return timer_delete(timer));
CMXX_HELPER(void, timer_setup, (struct timer_list * timer, void (*run)(struct timer_list*)),
            timer_setup(timer, run, 0));

CMXX_TYPE(struct hrtimer);
CMXX_SYMBOL(hrtimer_cancel);
CMXX_SYMBOL(hrtimer_try_to_cancel);
#if !CMXX_SINCE(6, 13)
#define hrtimer_setup(timer, run, ...) (hrtimer_init(timer, __VA_ARGS__), (timer)->function = run)
#endif
CMXX_HELPER(void, hrtimer_setup_soft,
            (struct hrtimer * timer, enum hrtimer_restart (*run)(struct hrtimer*)),
            hrtimer_setup(timer, run, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT));
CMXX_HELPER(void, hrtimer_start_soft, (struct hrtimer * timer, u64 nanoseconds),
            hrtimer_start(timer, ns_to_ktime(nanoseconds), HRTIMER_MODE_REL_SOFT));

CMXX_TYPE(struct attribute);
CMXX_TYPE(struct attribute_group);
CMXX_SYMBOL(sysfs_emit);

CMXX_TYPE(struct ctl_table);
CMXX_SYMBOL(proc_dointvec_minmax);
CMXX_SYMBOL(unregister_net_sysctl_table);
/* The table has one entry and then an empty one. */
#if CMXX_SINCE(6, 6)
CMXX_HELPER(struct ctl_table_header*, register_one_sysctl,
            (const char* path, struct ctl_table* one),
            return register_net_sysctl_sz(&init_net, path, one, 1));
#else
CMXX_HELPER(struct ctl_table_header*, register_one_sysctl,
            (const char* path, struct ctl_table* one),
            return register_net_sysctl(&init_net, path, one));
#endif

/* Each module defines these in C++. */
int cmxx_module_start(void);
void cmxx_module_stop(void);
CMXX_SYMBOL(cmxx_module_start);
CMXX_SYMBOL(cmxx_module_stop);

#define CMXX_MODULE(description)                                                                   \
    static int __init start(void)                                                                  \
    {                                                                                              \
        return cmxx_module_start();                                                                \
    }                                                                                              \
    static void __exit stop(void)                                                                  \
    {                                                                                              \
        cmxx_module_stop();                                                                        \
    }                                                                                              \
    module_init(start);                                                                            \
    module_exit(stop);                                                                             \
    MODULE_DESCRIPTION(description " (cmxx)");                                                     \
    MODULE_VERSION(CMXX_VERSION);                                                                  \
    /* Shows under /sys/module, where the description does not. */                                 \
    ELFNOTE32("cmxx", 0, 0);                                                                       \
    MODULE_LICENSE("GPL")
