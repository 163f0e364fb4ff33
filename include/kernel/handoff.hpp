// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/ref.hpp"
#include "kernel/linux.hpp"

namespace cmxx {

/// Objects that any context leaves for one that can do more with them. It needs no lock, and only
/// a pointer `next_handed_off` in each. An object must not be added again until it has been taken.
template <class T> class Handoff {
public:
    void add(Ref<T> object)
    {
        T* newest = object.leak();
        do
            newest->next_handed_off = newest_.load();
        while (!newest_.replace(newest->next_handed_off, newest));
    }

    /// Calls `take` with a Ref to each, oldest first.
    void drain(const auto& take)
    {
        T* oldest = nullptr;
        for (T* at = newest_.exchange(nullptr); at;)
            at = std::exchange(at->next_handed_off, std::exchange(oldest, at));
        while (oldest)
            take(Ref<T>::adopt(std::exchange(oldest, oldest->next_handed_off)));
    }

private:
    Atomic<T*> newest_;
};

} // namespace cmxx
