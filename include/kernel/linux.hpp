// SPDX-License-Identifier: GPL-2.0
/// The generated bindings, and the conventions of calling C through them.
#pragma once

#include "base/result.hpp"

#include "bindings.hpp"

using ib_cm_handler = decltype(ib_cm_id::cm_handler);
using rdma_cm_event_handler = decltype(rdma_cm_id::event_handler);

namespace cmxx {

inline bool is_error_pointer(const void* pointer)
{
    return reinterpret_cast<unsigned long>(pointer) >= -static_cast<unsigned long>(MAX_ERRNO);
}

/// The result of a C function that returns a pointer or an ERR_PTR.
template <class T> Result<T*> check(T* pointer)
{
    if (is_error_pointer(pointer))
        return Error{static_cast<int>(-reinterpret_cast<long>(pointer))};
    return pointer;
}

template <class T> T* pointer_or_error(Result<T*> result)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is what an ERR_PTR is.
    return result ? *result : reinterpret_cast<T*>(static_cast<long>(result.status()));
}

/// A value that threads share without a lock.
template <class T> class Atomic : Pinned {
public:
    constexpr Atomic() = default;
    constexpr explicit Atomic(T value) : value_(value) {}

    T load() const
    {
        T value;
        __atomic_load(&value_, &value, __ATOMIC_ACQUIRE);
        return value;
    }

    void store(T value) { __atomic_store(&value_, &value, __ATOMIC_RELEASE); }

    T exchange(T value)
    {
        T earlier;
        __atomic_exchange(&value_, &value, &earlier, __ATOMIC_SEQ_CST);
        return earlier;
    }

    bool replace(T expected, T value)
    {
        return __atomic_compare_exchange(&value_, &expected, &value, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_SEQ_CST);
    }

    /// These return the earlier value.
    T add(T amount) { return __atomic_fetch_add(&value_, amount, __ATOMIC_SEQ_CST); }
    T subtract(T amount) { return __atomic_fetch_sub(&value_, amount, __ATOMIC_SEQ_CST); }
    T set_bits(T bits) { return __atomic_fetch_or(&value_, bits, __ATOMIC_SEQ_CST); }
    T clear_bits(T bits) { return __atomic_fetch_and(&value_, ~bits, __ATOMIC_SEQ_CST); }

private:
    T value_{};
};

} // namespace cmxx
