// SPDX-License-Identifier: GPL-2.0
/// Lists and counted references.
#include "base/list.hpp"
#include "base/ref.hpp"
#include "kunit/test.hpp"

using namespace cmxx;

namespace {

struct Item {
    void acquire() { ++count; }
    void release() { --count; }

    int digit = 0;
    int count = 1;
    ListHook hook{};
};

using Items = List<Item, &Item::hook>;

int digits_of(Items& items)
{
    int digits = 0;
    for (const Item& item : items)
        digits = 10 * digits + item.digit;
    return digits;
}

} // namespace

TEST(a_list_keeps_its_order)
{
    Item one{1}, two{2}, three{3};
    Items items;
    EXPECT(items.empty() && !items.front() && !items.pop_front());
    items.push_back(two);
    items.push_back(three);
    items.push_front(one);
    EXPECT_EQ(digits_of(items), 123);
    EXPECT_EQ(items.pop_front(), &one);
    EXPECT(!one.hook.linked() && two.hook.linked());
    one.hook.unlink();
    EXPECT_EQ(digits_of(items), 23);
}

TEST(a_walk_survives_the_unlinking_of_its_element)
{
    Item all[] = {{1}, {2}, {3}, {4}};
    Items items;
    for (Item& item : all)
        items.push_back(item);
    for (Item& item : items)
        if (item.digit != 3)
            item.hook.unlink();
    EXPECT_EQ(digits_of(items), 3);
}

TEST(copies_count_and_moves_do_not)
{
    Item item;
    {
        Ref<Item> first = share(item);
        Ref<Item> second = first;
        EXPECT_EQ(item.count, 3);
        const Ref<Item> third = std::move(first);
        EXPECT_EQ(item.count, 3);
        second = third;
        EXPECT_EQ(item.count, 3);
        second = {};
        EXPECT(!second && third.get() == &item);
        EXPECT_EQ(item.count, 2);
    }
    EXPECT_EQ(item.count, 1);
}

TEST(a_count_crosses_to_a_pointer_and_back)
{
    Item item;
    Item* raw = share(item).leak();
    EXPECT_EQ(item.count, 2);
    EXPECT_EQ(Ref<Item>::adopt(raw).get(), &item);
    EXPECT_EQ(item.count, 1);
    EXPECT(!Ref<Item>::share(nullptr));
}

SUITE("base_ownership");
