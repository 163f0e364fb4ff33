// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kernel/array.hpp"
#include "kernel/lock.hpp"

namespace cmxx::hermon {

/// Hands out the numbers from `first` up to `end`, not including that. ENOMEM when they run out.
class Numbers : Pinned {
public:
    Result<> open(u32 first, u32 end);

    /// Goes round, so that a number rests as long as possible: late packets and events, and peers
    /// in time-wait, still name it.
    Result<u32> take_next();
    /// The lowest run of `count`, which keeps the numbers in use close together.
    Result<u32> take_lowest(u32 count);
    void give_back(u32 first, u32 count = 1);

    u32 capacity() const { return end_ - first_; }

private:
    Result<u32> take(u32 from, u32 count);

    Mutex lock_{lock_class<"hermon.numbers">};
    Array<unsigned long> taken_;
    u32 first_ = 0;
    u32 end_ = 0;
    u32 next_ = 0;
    u32 lowest_free_ = 0; ///< none below it is free
};

/// One number from anything that has take_next() and give_back().
template <class Source> class NumberFrom : Pinned {
public:
    ~NumberFrom()
    {
        if (source_)
            source_->give_back(value_);
    }

    Result<> open(Source& source)
    {
        value_ = TRY(source.take_next());
        source_ = &source;
        return {};
    }

    u32 value() const { return value_; }

private:
    Source* source_ = nullptr;
    u32 value_ = 0;
};

/// Of a protection domain or a doorbell page.
using Number = NumberFrom<Numbers>;

} // namespace cmxx::hermon
