// SPDX-License-Identifier: GPL-2.0
#include "hw/core/profile.hpp"
#include "hw/prm/port.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::hermon;
using namespace cmxx::test;

namespace {

constexpr u64 pages_in_a_gigabyte = 1 << 18;

/// Unlike hermon-sim's wherever the driver has a choice to make.
prm::Capabilities some_card()
{
    prm::Capabilities card{};
    card.log_max_qps = 24;
    card.log_reserved_qps = 2;
    card.log_max_srqs = 10;
    card.log_max_cqs = 24;
    card.log_reserved_cqs = 9;
    card.log_max_eqs = 5;
    card.log_reserved_eqs = 1;
    card.log_max_mpts = 16;
    card.log_max_mtts = 40;
    card.log_max_groups = 6;
    card.log_max_responder_reads = 3;
    card.log_max_pds = 23;
    card.reserved_uars = 3;
    card.log_uar_megabytes = 1;
    card.max_icm_size = 1ULL << 40;
    prm::EntrySizes& size = card.entry_size;
    size.qp = 512;
    size.qp_auxiliary = size.qp_alternate_path = size.srq = size.cq = 128;
    size.responder_resource = size.eq = size.control_mpt = size.mpt = 64;
    size.mtt = 8;
    return card;
}

auto tables_of(const Profile& profile)
{
    return std::array{&profile.qps,  &profile.srqs, &profile.cqs,   &profile.eqs,
                      &profile.mpts, &profile.mtts, &profile.groups};
}

} // namespace

TEST(the_firmware_limits_what_the_driver_wants)
{
    Profile profile;
    MUST(profile.plan(some_card(), pages_in_a_gigabyte));
    EXPECT_EQ(profile.qps.log_entries, 18);
    EXPECT_EQ(profile.srqs.log_entries, 10);
    EXPECT_EQ(profile.mpts.log_entries, 16);
    EXPECT_EQ(profile.groups.log_entries, 6);
    EXPECT_EQ(profile.log_responder_reads, 3);
    EXPECT_EQ(profile.uar_count, 512);
}

TEST(what_is_reserved_is_never_handed_out)
{
    Profile profile;
    MUST(profile.plan(some_card(), pages_in_a_gigabyte));
    EXPECT_EQ(profile.special_qps, 8);
    EXPECT_EQ(profile.qps.reserved, 8 + prm::special_qp_count);
    EXPECT_EQ(profile.cqs.reserved, 512);
    EXPECT_EQ(profile.first_eq, 12); // after the doorbells on three reserved pages
    EXPECT_EQ(profile.first_uar, 128);
    EXPECT_EQ(profile.mpts.reserved, 2); // the second has the key that ends a list
}

TEST(translations_grow_with_memory_up_to_what_an_index_holds)
{
    for (const auto [gigabytes, log_mtts] :
         std::array<std::array<u64, 2>, 4>{{{1, 22}, {64, 26}, {65, 27}, {1 << 16, 31}}}) {
        Profile profile;
        MUST(profile.plan(some_card(), gigabytes * pages_in_a_gigabyte));
        EXPECT_EQ(profile.mtts.log_entries, log_mtts);
    }
}

TEST(arrays_are_aligned_and_apart)
{
    for (const u64 gigabytes : std::array{1, 1 << 16}) {
        Profile profile;
        MUST(profile.plan(some_card(), gigabytes * pages_in_a_gigabyte));
        std::array<std::pair<u64, u64>, 16> seen{};
        size_t count = 0;
        for (const TableLayout* table : tables_of(profile)) {
            for (const Column& column : table->used()) {
                const u64 size = max(table->entries() * column.entry_size, prm::page_size);
                EXPECT_EQ(column.address % size, 0);
                EXPECT(column.address + size <= profile.icm_size);
                for (const auto& [start, end] : std::span(seen).first(count))
                    EXPECT(column.address >= end || column.address + size <= start);
                seen[count++] = {column.address, column.address + size};
            }
        }
        EXPECT_EQ(count, 14);
    }
}

TEST(a_card_that_offers_too_little_is_refused)
{
    using Change = void (*)(prm::Capabilities&);
    const std::array<Change, 9> changes{
        [](auto& card) { card.log_max_qps = 4; },
        [](auto& card) { card.log_max_cqs = 9; },
        [](auto& card) { card.log_reserved_eqs = 5; },
        [](auto& card) { card.log_max_groups = 0; },
        [](auto& card) { card.entry_size.mtt = 16; },
        [](auto& card) { card.entry_size.cq = 0; },
        [](auto& card) { card.entry_size.qp = 384; },
        [](auto& card) { card.entry_size.control_mpt = 0; },
        [](auto& card) { card.max_icm_size = 1ULL << 32; },
    };
    for (size_t index = 0; index < changes.size(); ++index) {
        const Note note("change", index);
        prm::Capabilities card = some_card();
        changes[index](card);
        EXPECT_EQ(Profile().plan(card, pages_in_a_gigabyte), -ENODEV);
    }
}

SUITE("hermon_profile");
