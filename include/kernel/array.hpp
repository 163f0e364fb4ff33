// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kernel/memory.hpp"

namespace cmxx {

/// Elements whose number is chosen once, at run time. They need not be physically contiguous.
template <class T> class Array : Pinned {
public:
    ~Array() { clear(); }

    /// Builds each element from `arguments`.
    Result<> open(size_t size, auto&... arguments)
    {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may well be pointers.
        elements_ = static_cast<T*>(kvcalloc(size, sizeof(T), GFP_KERNEL));
        TRY(require(elements_, ENOMEM));
        size_ = size;
        if constexpr (!std::is_trivial_v<T>) {
            for (T& element : *this)
                new (&element) T(arguments...);
        }
        return {};
    }

    void clear()
    {
        while (size_)
            elements_[--size_].~T();
        kvfree(static_cast<void*>(std::exchange(elements_, nullptr)));
    }

    size_t size() const { return size_; }
    T* begin() const { return elements_; }
    T* end() const { return elements_ + size_; }
    T& operator[](size_t index) const { return elements_[index]; }

private:
    T* elements_ = nullptr;
    size_t size_ = 0;
};

} // namespace cmxx
