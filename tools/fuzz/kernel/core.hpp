// SPDX-License-Identifier: GPL-2.0
/// Memory, locks and time for kernel code that runs on the host, in one thread.
#pragma once

#include "tools/fuzz/fuzzer.hpp"
#include "kernel/linux.hpp"

namespace cmxx::fuzz {

/// What fresh memory holds: on the heap by our doing, on the stack by the compiler's.
inline constexpr u8 unwritten = 0xaa;

struct Kernel {
    size_t allocations = 0;
    size_t mutexes_held = 0;
    size_t spin_locks_held = 0;
    mem_cgroup* payer = nullptr;
    u64 jiffies = 0;
    /// Which of the coming calls that can fail will, counted from one.
    u8 failing_call = 0;

    bool fails_now() { return std::exchange(failing_call, max<u8>(failing_call, 1) - 1) == 1; }
    void expect_may_sleep() const { insist(!spin_locks_held, "nothing sleeps under a spin lock"); }
    /// Also makes ready for the next script.
    void expect_nothing_held();
};

extern constinit Kernel kernel;

} // namespace cmxx::fuzz
