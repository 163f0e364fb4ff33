// SPDX-License-Identifier: GPL-2.0
/// Copying to and from a program. The size never exceeds the object's, by construction.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx {

/// Fills the first `size` bytes of `object`, or all of it.
template <class T> Result<> read_from_user(T& object, u64 address, size_t size = sizeof(T))
{
    static_assert(std::is_trivially_copyable_v<T>);
    return require(read_user(&object, address, min(size, sizeof(T))), EFAULT);
}

/// A T that starts with every byte zero. Braces need not clear padding, or the rest of a union
/// whose first member is not its longest.
template <class T> struct Zeroed : T {
    Zeroed() { __builtin_memset(static_cast<void*>(this), 0, sizeof(T)); }
};

/// What can be copied to a program without giving anything away.
template <class T> inline constexpr bool is_fully_written = std::is_integral_v<T>;
template <class T> inline constexpr bool is_fully_written<Zeroed<T>> = true;

template <class T> Result<> write_to_user(u64 address, const T& object, size_t size = sizeof(T))
{
    static_assert(is_fully_written<T> && std::is_trivially_copyable_v<T>);
    return require(write_user(address, &object, min(size, sizeof(T))), EFAULT);
}

/// For a caller that holds a lock: a program can make a page fault last as long as it likes.
/// Fails if a page is not there, and write_to_user() then brings it in or finds it bad.
template <class T> bool write_to_user_now(u64 address, const T& object, size_t size)
{
    static_assert(is_fully_written<T> && std::is_trivially_copyable_v<T>);
    return write_resident_user(address, &object, min(size, sizeof(T)));
}

} // namespace cmxx
