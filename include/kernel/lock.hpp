// SPDX-License-Identifier: GPL-2.0
/// Locks as scopes.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx {

/// What lockdep knows a lock by.
struct LockClass {
    lock_class_key* key;
    const char* name;
};

template <size_t Size> struct LockName {
    constexpr LockName(const char (&literal)[Size])
    {
        for (size_t i = 0; i < Size; ++i)
            text[i] = literal[i];
    }
    char text[Size] = {};
};

template <LockName Name> inline constinit lock_class_key lock_key{};
template <LockName Name> inline constexpr LockClass lock_class{&lock_key<Name>, Name.text};

/// Masks interrupts while held, so it may be taken in any context.
class SpinLock : Pinned {
public:
    class [[nodiscard]] Guard : Pinned {
    public:
        explicit Guard(SpinLock& lock) : lock_(&lock.lock_), flags_(spin_lock_irqsave(lock_)) {}
        ~Guard() { spin_unlock_irqrestore(lock_, flags_); }

    private:
        spinlock* lock_;
        unsigned long flags_;
    };

    explicit SpinLock(LockClass kind) { spin_lock_init(&lock_, kind.key, kind.name); }
    Guard lock() { return Guard(*this); }

private:
    spinlock lock_;
};

/// Cheaper, for data that no interrupt or timer touches.
class TaskSpinLock : Pinned {
public:
    class [[nodiscard]] Guard : Pinned {
    public:
        explicit Guard(TaskSpinLock& lock) : lock_(&lock.lock_) { spin_lock(lock_); }
        ~Guard() { spin_unlock(lock_); }

    private:
        spinlock* lock_;
    };

    explicit TaskSpinLock(LockClass kind) { spin_lock_init(&lock_, kind.key, kind.name); }
    Guard lock() { return Guard(*this); }

private:
    spinlock lock_;
};

class Mutex : Pinned {
public:
    class [[nodiscard]] Guard {
    public:
        Guard() = default;
        explicit Guard(Mutex& lock, unsigned depth = 0) : lock_(&lock) { lock.enter(depth); }
        Guard(Guard&& other) noexcept : lock_(std::exchange(other.lock_, nullptr)) {}
        ~Guard() { unlock(); }

        explicit operator bool() const { return lock_ != nullptr; }

        void unlock()
        {
            if (lock_)
                std::exchange(lock_, nullptr)->leave();
        }

    private:
        friend Mutex;
        Mutex* lock_ = nullptr;
    };

    explicit Mutex(LockClass kind) { mutex_init(&lock_, kind.key, kind.name); }
    Guard lock() { return Guard(*this); }
    /// While holding another mutex of the same class.
    Guard lock_nested() { return Guard(*this, 1); }

    /// Empty if the mutex is taken. Does not sleep.
    Guard try_lock()
    {
        Guard guard;
        if (mutex_trylock(&lock_))
            guard.lock_ = this;
        return guard;
    }

    /// For C callers, whose critical section is not one of our scopes.
    void enter(unsigned depth = 0) { mutex_lock_nested(&lock_, depth); }
    void leave() { mutex_unlock(&lock_); }

private:
    mutex lock_;
};

/// Data that can be reached only through its lock.
template <class T, class Lock = SpinLock> class Guarded {
public:
    class [[nodiscard]] Access {
    public:
        explicit Access(Guarded& guarded) : guard_(guarded.lock_), data_(guarded.data_) {}
        T* operator->() const { return &data_; }
        T& operator*() const { return data_; }

    private:
        typename Lock::Guard guard_;
        T& data_;
    };

    template <class... Arguments>
    explicit Guarded(LockClass kind, Arguments... arguments) : lock_(kind), data_(arguments...)
    {
    }

    Access lock() { return Access(*this); }

private:
    Lock lock_;
    T data_;
};

struct [[nodiscard]] RcuSection : Pinned {
    RcuSection() { rcu_read_lock(); }
    ~RcuSection() { rcu_read_unlock(); }
};

class Completion : Pinned {
public:
    Completion() { init_completion(&completion_); }
    void signal() { complete(&completion_); }
    void wait() { wait_for_completion(&completion_); }

    [[nodiscard]] bool wait_for(unsigned long seconds)
    {
        return wait_for_completion_timeout(&completion_, seconds * HZ);
    }

private:
    completion completion_;
};

/// Counts the users of something, so that its owner can shut it and wait until they have left.
class Gate : Pinned {
public:
    Gate() { refcount_init(&users_); }

    /// For a caller who knows that close() cannot have finished.
    void enter() { refcount_inc(&users_); }

    [[nodiscard]] bool try_enter() { return refcount_inc_not_zero(&users_); }

    void leave()
    {
        if (refcount_dec_and_test(&users_))
            empty_.signal();
    }

    /// The owner first makes sure that nobody new can find the gate.
    void close()
    {
        leave();
        empty_.wait();
    }

private:
    refcount_struct users_;
    Completion empty_;
};

} // namespace cmxx
