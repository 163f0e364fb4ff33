// SPDX-License-Identifier: GPL-2.0
/// Byte order, bit fields, GIDs, results and the small helpers.
#include "base/gid.hpp"
#include "kunit/test.hpp"

using namespace cmxx;

TEST(big_endian_works_at_any_alignment)
{
    struct {
        u8 first;
        Be16 two;
        Be32 four;
        Be64 eight;
    } packed{};
    packed.two = 0x0102;
    packed.four = 0x03040506;
    packed.eight = 0x0708090a0b0c0d0e;
    constexpr std::array<u8, 15> expected{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    EXPECT_EQ(bytes_at(&packed, sizeof(packed)), expected);
    EXPECT_EQ(packed.eight, 0x0708090a0b0c0d0e);
    EXPECT_EQ(packed.four.raw(), network_order(0x03040506U));
}

TEST(a_bit_field_leaves_its_neighbours_alone)
{
    union {
        Be32 whole;
        Bits<u32, 31, 8> high;
        Bits<u32, 7, 3> middle;
        Bits<u32, 0, 0> low;
    } word{};
    word.middle = ~0U;
    EXPECT_EQ(word.whole, 0xf8);
    word.whole = ~0U;
    word.high = 0x1abcdef;
    word.low = 0;
    EXPECT_EQ(word.whole, 0xabcdeffe);
    EXPECT_EQ(word.high, 0xabcdef);
    EXPECT_EQ(word.middle, 31);
}

TEST(a_gid_maps_ipv4)
{
    using Raw = std::array<u8, 16>;
    Raw raw{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1};
    const Gid gid = Gid::of_ipv4(0xc0000201);
    EXPECT_EQ(gid.as<Raw>(), raw);
    EXPECT(gid == Gid::of(raw) && gid.is_ipv4());
    EXPECT_EQ(gid.ipv4(), 0xc0000201);
    raw[0] = 0xfe;
    EXPECT(gid != Gid::of(raw) && !Gid::of(raw).is_ipv4());
}

TEST(try_passes_on_the_value_or_the_error)
{
    int reached = 0;
    const auto twice = [&](Result<int> number) -> Result<int> {
        const int value = TRY(number);
        ++reached;
        TRY(require(value > 0, EINVAL));
        return 2 * value;
    };
    EXPECT_EQ(twice(Error{ENOMEM}), -ENOMEM);
    EXPECT_EQ(reached, 0);
    EXPECT_EQ(twice(0), -EINVAL);
    EXPECT_EQ(MUST(twice(21)), 42);
    EXPECT(check(0));
    EXPECT_EQ(check(-EBUSY).error().code, EBUSY);
}

TEST(bytes_that_do_not_fit_are_not_copied)
{
    std::array<u8, 2> to{7, 7};
    constexpr std::array<u8, 3> from{1, 2, 3};
    EXPECT(!copy_into(to, from));
    EXPECT(copy_into(to, bytes_at(nullptr, 100)));
    EXPECT_EQ(to, std::array<u8, 2>{7, 7});
    EXPECT(copy_into(to, Bytes(from).first(1)));
    EXPECT_EQ(to, std::array<u8, 2>{1, 7});
}

TEST(undo_runs_unless_dismissed)
{
    int undone = 0;
    {
        const Undo kept([&] { undone += 1; });
        Undo dismissed([&] { undone += 10; });
        dismissed.dismiss();
        EXPECT_EQ(undone, 0);
    }
    EXPECT_EQ(undone, 1);
}

SUITE("base_values");
