// SPDX-License-Identifier: GPL-2.0
#include "hw/core/numbers.hpp"
#include "hw/core/directory.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::hermon;
using namespace cmxx::test;

namespace {

struct Sink final : EventSink {
    void on_event(prm::EventType) override {}
};

} // namespace

TEST(a_number_rests_until_all_others_have_had_their_turn)
{
    Numbers numbers;
    MUST(numbers.open(5, 70));
    EXPECT_EQ(numbers.capacity(), 65);
    for (u32 turn = 0; turn < 3 * 65; ++turn) {
        const u32 number = MUST(numbers.take_next());
        ASSERT_EQ(number, 5 + turn % 65);
        numbers.give_back(number);
    }
}

TEST(going_round_passes_over_what_is_taken)
{
    Numbers numbers;
    MUST(numbers.open(2, 6));
    for (u32 number = 2; number < 6; ++number)
        ASSERT_EQ(MUST(numbers.take_next()), number);
    EXPECT_EQ(numbers.take_next(), -ENOMEM);
    numbers.give_back(4);
    EXPECT_EQ(MUST(numbers.take_next()), 4);
    numbers.give_back(3);
    EXPECT_EQ(MUST(numbers.take_next()), 3);
    EXPECT_EQ(numbers.take_next(), -ENOMEM);
}

TEST(an_empty_range_and_a_run_beyond_it_are_refused)
{
    Numbers none;
    EXPECT_EQ(none.open(8, 8), -EINVAL);
    Numbers numbers;
    MUST(numbers.open(8, 72));
    EXPECT_EQ(numbers.take_lowest(65), -ENOMEM);
    EXPECT_EQ(numbers.take_lowest(~0U), -ENOMEM);
    EXPECT_EQ(MUST(numbers.take_lowest(64)), 8);
}

TEST(a_run_is_always_the_lowest_that_fits)
{
    constexpr u32 first = 3;
    constexpr u32 end = 300;
    Numbers numbers;
    MUST(numbers.open(first, end));
    std::array<u8, end> run_at{}; // its length, at each of its numbers
    const auto lowest_fit = [&](u32 count) {
        u32 free = 0;
        for (u32 number = first; number < end; ++number) {
            free = run_at[number] ? 0 : free + 1;
            if (free == count)
                return number + 1 - count;
        }
        return end;
    };

    std::array<u16, 32> held{};
    Random random(1);
    u32 refusals = 0;
    for (u32 step = 0; step < 20'000; ++step) {
        u16& start = held[random.below(held.size())];
        if (start) {
            numbers.give_back(start, run_at[start]);
            __builtin_memset(&run_at[start], 0, run_at[start]);
            start = 0;
            continue;
        }
        const u32 count = 1 + random.below(40);
        Result<u32> taken = numbers.take_lowest(count);
        ASSERT_EQ(taken ? *taken : end, lowest_fit(count));
        if (taken) {
            start = *taken;
            __builtin_memset(&run_at[start], static_cast<int>(count), count);
        } else {
            ++refusals;
        }
    }
    EXPECT(refusals > 0);
}

TEST(a_number_goes_back_with_its_holder)
{
    Numbers numbers;
    MUST(numbers.open(0, 1));
    {
        Number only;
        MUST(only.open(numbers));
        Number refused;
        EXPECT_EQ(refused.open(numbers), -ENOMEM);
    }
    EXPECT_EQ(MUST(numbers.take_next()), 0);
    EXPECT_EQ(numbers.take_next(), -ENOMEM);
}

TEST(a_directory_finds_only_what_is_in_it)
{
    Directory directory;
    MUST(directory.open(2048));
    Sink one;
    Sink other;
    MUST(directory.add(511, one));
    MUST(directory.add(2047, other));
    EXPECT_EQ(directory.add(511, other), -EBUSY);
    EXPECT_EQ(directory.add(2048, other), -EINVAL);

    EXPECT(directory.find(511) == &one);
    EXPECT(directory.find(2047) == &other);
    for (const u32 absent : std::array{0U, 512U, 1023U, 2048U, 2048U + 511, prm::mask24})
        EXPECT_EQ(directory.find(absent), nullptr);

    directory.remove(511);
    EXPECT_EQ(directory.find(511), nullptr);
    MUST(directory.add(511, other));
    EXPECT(directory.find(511) == &other);
}

SUITE("hermon_numbers");
