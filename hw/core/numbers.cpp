// SPDX-License-Identifier: GPL-2.0
#include "hw/core/numbers.hpp"

namespace cmxx::hermon {

Result<> Numbers::open(u32 first, u32 end)
{
    constexpr size_t word_bits = 8 * sizeof(unsigned long);
    TRY(require(first < end, EINVAL));
    TRY(taken_.open(round_up<size_t>(end, word_bits) / word_bits));
    first_ = next_ = lowest_free_ = first;
    end_ = end;
    return {};
}

Result<u32> Numbers::take_next()
{
    const auto guard = lock_.lock();
    Result<u32> found = take(next_, 1);
    if (!found)
        found = take(first_, 1);
    if (found)
        next_ = *found + 1;
    return found;
}

Result<u32> Numbers::take_lowest(u32 count)
{
    const auto guard = lock_.lock();
    const u32 found = TRY(take(lowest_free_, count));
    if (found == lowest_free_)
        lowest_free_ += count;
    return found;
}

void Numbers::give_back(u32 first, u32 count)
{
    const auto guard = lock_.lock();
    bitmap_clear(taken_.begin(), first, count);
    lowest_free_ = min(lowest_free_, first);
}

Result<u32> Numbers::take(u32 from, u32 count)
{
    const unsigned long found = bitmap_find_next_zero_area(taken_.begin(), end_, from, count, 0);
    TRY(require(found + count <= end_, ENOMEM));
    bitmap_set(taken_.begin(), found, count);
    return static_cast<u32>(found);
}

} // namespace cmxx::hermon
