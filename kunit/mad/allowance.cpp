// SPDX-License-Identifier: GPL-2.0
#include "mad/allowance.hpp"

#include "kernel/memory.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

using Six = mad::SharedAllowance<6, 4>;
constexpr u64 secret = 0x9e3779b97f4a7c15;

} // namespace

TEST(one_sender_leaves_room_for_the_others)
{
    const auto allowance = MUST(Box<Six>::make(GFP_KERNEL, secret));
    for (int taken = 0; taken < 4; ++taken)
        MUST(allowance->take(1));
    EXPECT_EQ(allowance->take(1), -ENOMEM);
    MUST(allowance->take(2));
    Six::Share* last = MUST(allowance->take(3));
    // A refusal uses up nothing.
    for (int refused = 0; refused < 10; ++refused)
        EXPECT_EQ(allowance->take(2), -ENOMEM);
    last->give_back();
    EXPECT_EQ(allowance->take(1), -ENOMEM);
    MUST(allowance->take(2));
}

TEST(a_share_is_half_used_by_its_sender_or_by_all)
{
    const auto allowance = MUST(Box<mad::SharedAllowance<8, 4>>::make(GFP_KERNEL, secret));
    const auto* quiet = MUST(allowance->take(1));
    MUST(allowance->take(2));
    const auto* busy = MUST(allowance->take(2));
    EXPECT(!busy->is_half_used());
    MUST(allowance->take(2));
    EXPECT(busy->is_half_used());
    EXPECT(!quiet->is_half_used());
    MUST(allowance->take(3));
    EXPECT(quiet->is_half_used());
}

SUITE("ib_cm_allowance");
