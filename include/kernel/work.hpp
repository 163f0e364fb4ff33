// SPDX-License-Identifier: GPL-2.0
/// Running code later. A queued work item or a pending timer holds a reference to its owner, so
/// nothing ever has to be cancelled and waited for before the owner is let go.
#pragma once

#include "base/ref.hpp"
#include "kernel/linux.hpp"

namespace cmxx {

class WorkQueue : Pinned {
public:
    /// Runs what is still queued first.
    ~WorkQueue()
    {
        if (queue_)
            destroy_workqueue(queue_);
    }

    Result<> open(const char* name, int flags, int most_at_once)
    {
        const int placement = flags & WQ_UNBOUND ? 0 : int{WQ_PERCPU};
        queue_ = alloc_workqueue(name, flags | placement, most_at_once);
        return require(queue_, ENOMEM);
    }

    workqueue_struct* get() const { return queue_; }
    void flush() { flush_workqueue(queue_); }

    /// For work whose owner flushes the queue before it goes.
    void queue(work_struct& work) { queue_work(queue_, &work); }

    /// Queues `work` unless it is queued already. Its function adopts the reference to `owner`,
    /// of which the caller must hold another.
    template <class Owner> void queue(work_struct& work, Owner& owner)
    {
        Ref<Owner> held = share(owner);
        if (queue_work(queue_, &work))
            held.leak();
    }

private:
    workqueue_struct* queue_ = nullptr;
};

/// Makes `Member`, a work item of some object, call `Run` on that object.
template <auto Member, auto Run, class Owner> void bind_work(Owner& owner)
{
    init_work(&(owner.*Member), [](work_struct* work) {
        (Ref<Owner>::adopt(&owner_of(Member, *work)).get()->*Run)();
    });
}

/// The same for delayed work that holds no reference: its owner cancels it and waits.
template <auto Member, auto Run, class Owner> void bind_delayed_work(Owner& owner)
{
    init_delayed_work(&(owner.*Member), [](work_struct* work) {
        (owner_of(Member, owner_of(&delayed_work::work, *work)).*Run)();
    });
}

inline constexpr u64 microseconds_per_tick = 1'000'000 / HZ;

/// Microseconds on the clock that timers follow. It moves in whole ticks.
inline u64 coarse_now()
{
    return get_jiffies_64() * microseconds_per_tick;
}

/// Calls its function in softirq context. The owner serialises arm and cancel, and holds a
/// reference of its own during both.
class Timer : Pinned {
public:
    template <auto Member, auto Run, class Owner> static void bind(Owner& owner)
    {
        timer_setup(&(owner.*Member).timer_, [](timer_list* timer) {
            Timer& self = owner_of(&Timer::timer_, *timer);
            (Ref<Owner>::adopt(&owner_of(Member, self)).get()->*Run)();
        });
    }

    template <class Owner> void arm(Owner& owner, u64 deadline)
    {
        Ref<Owner> held = share(owner);
        if (!mod_timer(&timer_, (deadline + microseconds_per_tick - 1) / microseconds_per_tick))
            held.leak();
    }

    template <class Owner> void cancel(Owner& owner)
    {
        if (timer_delete(&timer_))
            Ref<Owner>::adopt(&owner);
    }

private:
    timer_list timer_;
};

/// For waits shorter than a tick. It holds no reference: its owner cancels it and waits.
class PreciseTimer : Pinned {
public:
    template <auto Member, auto Run, class Owner> static void bind(Owner& owner)
    {
        hrtimer_setup_soft(&(owner.*Member).timer_, [](hrtimer* timer) {
            (owner_of(Member, owner_of(&PreciseTimer::timer_, *timer)).*Run)();
            return HRTIMER_NORESTART;
        });
    }

    void arm(u64 microseconds) { hrtimer_start_soft(&timer_, microseconds * 1000); }
    /// Its function may still be running.
    void cancel() { hrtimer_try_to_cancel(&timer_); }
    void cancel_and_wait() { hrtimer_cancel(&timer_); }

private:
    hrtimer timer_;
};

} // namespace cmxx
