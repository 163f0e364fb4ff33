// SPDX-License-Identifier: GPL-2.0
#include "tools/fuzz/kernel/core.hpp"

namespace cmxx::fuzz {

constinit Kernel kernel;

void Kernel::expect_nothing_held()
{
    insist(allocations == 0, "no memory leaks");
    insist(mutexes_held == 0 && spin_locks_held == 0, "every lock is released");
    insist(!payer, "nobody goes on paying for others");
    *this = {};
}

namespace {

/// The bindings make locks and counts opaque, and each is big enough for this.
u32& word_in(auto* object)
{
    return *reinterpret_cast<u32*>(object);
}

void take(auto* lock, size_t& held)
{
    insist(!std::exchange(word_in(lock), 1), "no thread waits for a lock that it holds");
    ++held;
}

void give(auto* lock, size_t& held)
{
    insist(std::exchange(word_in(lock), 0), "only a held lock is released");
    --held;
}

} // namespace
} // namespace cmxx::fuzz

using namespace cmxx;
using namespace cmxx::fuzz;

struct kmem_cache {
    size_t object_size;
};

void* kmalloc(size_t size, unsigned flags)
{
    if ((flags & GFP_KERNEL) == GFP_KERNEL)
        kernel.expect_may_sleep();
    if (!(flags & __GFP_NOFAIL) && kernel.fails_now())
        return nullptr;
    ++kernel.allocations;
    return __builtin_memset(__builtin_malloc(size), unwritten, size);
}

void kfree(const void* memory)
{
    kernel.allocations -= memory != nullptr;
    __builtin_free(const_cast<void*>(memory));
}

kmem_cache* kmem_cache_create(const char*, size_t size, size_t)
{
    return new kmem_cache{size};
}

void kmem_cache_destroy(kmem_cache* cache)
{
    delete cache;
}

void* kmem_cache_alloc(kmem_cache* cache, unsigned flags)
{
    return kmalloc(cache->object_size, flags);
}

void kmem_cache_free(kmem_cache*, void* memory)
{
    kfree(memory);
}

/// An allocation, so that a reference that is not put back shows as a leak.
mem_cgroup* account_of_current()
{
    return static_cast<mem_cgroup*>(kmalloc(1, __GFP_NOFAIL));
}

void mem_cgroup_put(mem_cgroup* group)
{
    kfree(group);
}

mem_cgroup* set_active_memcg(mem_cgroup* group)
{
    return std::exchange(kernel.payer, group);
}

void refcount_init(refcount_struct* count)
{
    word_in(count) = 1;
}

void refcount_inc(refcount_struct* count)
{
    insist(word_in(count)++ > 0, "nothing is revived");
}

bool refcount_dec_and_test(refcount_struct* count)
{
    insist(word_in(count) > 0, "no count goes below zero");
    return --word_in(count) == 0;
}

void spin_lock_init(spinlock* lock, lock_class_key*, const char*)
{
    word_in(lock) = 0;
}

void spin_lock(spinlock* lock)
{
    take(lock, kernel.spin_locks_held);
}

void spin_unlock(spinlock* lock)
{
    give(lock, kernel.spin_locks_held);
}

unsigned long spin_lock_irqsave(spinlock* lock)
{
    spin_lock(lock);
    return 0;
}

void spin_unlock_irqrestore(spinlock* lock, unsigned long)
{
    spin_unlock(lock);
}

void mutex_init(mutex* lock, lock_class_key*, const char*)
{
    word_in(lock) = 0;
}

void mutex_lock_nested(mutex* lock, unsigned)
{
    kernel.expect_may_sleep();
    take(lock, kernel.mutexes_held);
}

void mutex_unlock(mutex* lock)
{
    give(lock, kernel.mutexes_held);
}

void cond_resched()
{
    kernel.expect_may_sleep();
}

u64 get_jiffies_64()
{
    return kernel.jiffies;
}

/// The same each time, so that an input can be replayed.
u64 get_random_u64()
{
    return 0x9e3779b97f4a7c15;
}

void log_warning(const char*, const char*, int) {}
