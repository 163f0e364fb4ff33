// SPDX-License-Identifier: GPL-2.0
#include "kernel/table.hpp"
#include "kernel/memory.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

struct Entry {
    u32 key() const { return number; }

    u32 number = 0;
    TableHook hook;
};

/// Enough for every shard to grow several times.
constexpr u32 count = 4096;

struct Fixture {
    Fixture()
    {
        for (u32 number = 0; number < count; ++number)
            entries[number].number = number;
    }

    void expect_table_matches_hooks()
    {
        for (Entry& entry : entries)
            ASSERT_EQ(table.lock(entry.number).find(), entry.hook.linked() ? &entry : nullptr);
    }

    std::array<Entry, count> entries;
    Table<Entry, &Entry::hook, &Entry::key> table{lock_class<"test.table">};
};

} // namespace

TEST(it_finds_what_it_holds_while_it_grows)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    std::array<u8, count / 8> held{};
    Random random(1);
    for (u32 step = 0; step < 8 * count; ++step) {
        const u32 number = random.below(count);
        Entry& entry = fixture->entries[number];
        const bool was_held = held[number / 8] >> number % 8 & 1;
        held[number / 8] ^= 1 << number % 8;
        ASSERT_EQ(fixture->table.lock(number).find(), was_held ? &entry : nullptr);
        ASSERT_EQ(fixture->table.erase(entry), was_held);
        if (!was_held)
            fixture->table.insert(entry);
    }
    fixture->expect_table_matches_hooks();
}

TEST(elements_may_share_a_key)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    const auto twins = std::span(fixture->entries).first(20);
    auto slot = fixture->table.lock(7);
    for (Entry& entry : twins) {
        entry.number = 7;
        slot.insert(entry);
    }
    for (Entry& entry : twins) {
        EXPECT_EQ(slot.find_if([&](const Entry& each) { return &each == &entry; }), &entry);
        EXPECT(slot.erase(entry));
    }
    EXPECT(!slot.find());
}

TEST(a_sweep_visits_each_once_and_removes_the_chosen)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    for (Entry& entry : fixture->entries)
        fixture->table.insert(entry);
    u32 visits = 0;
    fixture->table.sweep([&](const Entry& entry) { return ++visits, entry.number % 3 == 0; });
    EXPECT_EQ(visits, count);
    for (const Entry& entry : fixture->entries)
        ASSERT_EQ(entry.hook.linked(), entry.number % 3 != 0);
    fixture->expect_table_matches_hooks();
}

TEST(a_walk_in_parts_takes_each_once_although_the_table_grows)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    constexpr u32 at_first = count / 16;
    const auto entries = std::span(fixture->entries);
    for (Entry& entry : entries.first(at_first))
        fixture->table.insert(entry);

    std::array<u8, at_first> taken{};
    u32 added = at_first;
    Random random(2);
    const auto take = [&](const Entry& entry) {
        const bool has_room = random.below(4) != 0;
        if (has_room && entry.number < at_first)
            ++taken[entry.number];
        return has_room;
    };
    for (u64 position = 0; !fixture->table.walk(position, take);)
        for (const u32 end = min(added + 32, count); added < end; ++added)
            fixture->table.insert(entries[added]);
    EXPECT_EQ(added, count);
    for (const u8 times : taken)
        ASSERT_EQ(times, 1);
}

TEST(a_slot_makes_finding_and_inserting_one_step)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    Atomic<u32> inserted;
    const auto fill = [&] {
        for (Entry& entry : fixture->entries) {
            cond_resched();
            if (auto slot = fixture->table.lock(entry.number); !slot.find()) {
                slot.insert(entry);
                inserted.add(1);
            }
        }
    };
    {
        const Thread other(fill);
        fill();
    }
    EXPECT_EQ(inserted.load(), count);
    fixture->expect_table_matches_hooks();
}

SUITE("table");
