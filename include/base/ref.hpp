// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

namespace cmxx {

/// How a type is counted. Specialised for Linux's types.
template <class T> struct Counting {
    static void acquire(T& object) { object.acquire(); }
    static void release(T& object) { object.release(); }
};

/// A counted reference, or none. Raw pointers cross over only through the named functions.
template <class T> class Ref {
public:
    constexpr Ref() = default;
    Ref(const Ref& other) : Ref(share(other.object_)) {}
    Ref(Ref&& other) noexcept : object_(other.leak()) {}
    ~Ref()
    {
        if (object_)
            Counting<T>::release(*object_);
    }

    Ref& operator=(Ref other) noexcept
    {
        std::swap(object_, other.object_);
        return *this;
    }

    /// Takes over a count that the caller already holds.
    static Ref adopt(T* object) { return Ref(object); }

    static Ref share(T* object)
    {
        if (object)
            Counting<T>::acquire(*object);
        return Ref(object);
    }

    /// Gives the count to the caller, to be adopted later.
    T* leak() { return std::exchange(object_, nullptr); }

    T* get() const { return object_; }
    T* operator->() const { return object_; }
    T& operator*() const { return *object_; }
    explicit operator bool() const { return object_ != nullptr; }

private:
    explicit Ref(T* object) : object_(object) {}

    T* object_ = nullptr;
};

template <class T> Ref<T> share(T& object)
{
    return Ref<T>::share(&object);
}

} // namespace cmxx
