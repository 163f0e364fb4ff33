// SPDX-License-Identifier: GPL-2.0
/// Ownership of kernel memory.
#pragma once

#include <new>

#include "base/ref.hpp"
#include "kernel/linux.hpp"

namespace cmxx {

using Gfp = std::remove_const_t<decltype(GFP_KERNEL)>;

/// Builds a T in kmalloc memory. Null when there is none.
template <class T, class... Arguments> T* allocate(Gfp flags, Arguments&&... arguments)
{
    void* memory = kmalloc(sizeof(T), flags);
    return memory ? new (memory) T(std::forward<Arguments>(arguments)...) : nullptr;
}

template <class T> void deallocate(T* object)
{
    if (!object)
        return;
    object->~T();
    kfree(object);
}

/// The only owner of an object in kmalloc memory, or empty.
template <class T> class Box {
public:
    constexpr Box() = default;
    Box(Box&& other) noexcept : object_(other.leak()) {}
    ~Box() { deallocate(object_); }

    Box& operator=(Box other) noexcept
    {
        std::swap(object_, other.object_);
        return *this;
    }

    template <class... Arguments> static Result<Box> make(Gfp flags, Arguments&&... arguments)
    {
        Box box = adopt(allocate<T>(flags, std::forward<Arguments>(arguments)...));
        TRY(require(box.object_, ENOMEM));
        return box;
    }

    static Box adopt(T* object) { return Box(object); }
    T* leak() { return std::exchange(object_, nullptr); }

    T* get() const { return object_; }
    T* operator->() const { return object_; }
    T& operator*() const { return *object_; }
    explicit operator bool() const { return object_ != nullptr; }

private:
    explicit Box(T* object) : object_(object) {}

    T* object_ = nullptr;
};

/// A cache of objects of exactly T's size, charged to the cgroup that allocates them.
template <class T> class Slab : Pinned {
public:
    ~Slab() { kmem_cache_destroy(cache_); }

    Result<> open(const char* name)
    {
        cache_ = kmem_cache_create(name, sizeof(T), alignof(T));
        return require(cache_, ENOMEM);
    }

    template <class... Arguments> Result<T*> make(Gfp flags, Arguments&&... arguments)
    {
        void* memory = kmem_cache_alloc(cache_, flags);
        TRY(require(memory, ENOMEM));
        return new (memory) T(std::forward<Arguments>(arguments)...);
    }

    void free(T* object)
    {
        object->~T();
        kmem_cache_free(cache_, object);
    }

private:
    kmem_cache* cache_ = nullptr;
};

/// Makes T fit a Ref. The count starts at one. T may have its own static `dispose`.
template <class T> class Counted : public Pinned {
public:
    void acquire() { refcount_inc(&count_); }
    bool is_shared() const { return refcount_read(&count_) > 1; }

    void release()
    {
        if (refcount_dec_and_test(&count_))
            T::dispose(static_cast<T*>(this));
    }

    static void dispose(T* object) { deallocate(object); }

private:
    friend T;
    Counted() { refcount_init(&count_); }

    refcount_struct count_;
};

template <class T, class... Arguments> Result<Ref<T>> make_ref(Gfp flags, Arguments&&... arguments)
{
    return Ref<T>::adopt(TRY(Box<T>::make(flags, std::forward<Arguments>(arguments)...)).leak());
}

/// Static storage for a module's state. The kernel runs no global constructors, so the module's
/// start function builds it.
template <class T> class Global : Pinned {
public:
    /// Builds T and calls its `start`. T's destructor must cope with a start that failed midway.
    Result<> start()
    {
        Result<> result = (new (storage_) T)->start();
        if (!result)
            stop();
        return result;
    }

    void stop() { (*this)->~T(); }

    T* operator->() { return std::launder(reinterpret_cast<T*>(storage_)); }
    T& operator*() { return *operator->(); }

private:
    alignas(T) u8 storage_[sizeof(T)] = {};
};

} // namespace cmxx
