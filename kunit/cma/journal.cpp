// SPDX-License-Identifier: GPL-2.0
/// The rings of failures: their bounds, their merging, and who sees what.
#include "cma/inspect/journal.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::test;
using namespace cmxx::cma;

namespace {

constexpr Reader administrator{0, true};

struct Fixture {
    /// Failures that differ in their server's port are not repeats.
    void add(u32 uid, u16 server_port, u16 own_port = 0, Party::Kind kind = Party::Kind::process)
    {
        Incident incident;
        incident.record.cause = abi::Cause::peer_has_no_listener;
        incident.record.status = IB_CM_REJ_INVALID_SERVICE_ID;
        incident.record.count = 1;
        incident.record.local = {{}, AF_INET, own_port};
        incident.record.remote = {{}, AF_INET, server_port};
        incident.owner = {{}, uid, kind, {"owner"}};
        incident.other = {{}, 7, Party::Kind::process, {"other"}};
        journal.add(incident, ++now);
    }

    u32 count(const Reader& reader, u16 least_port = 0)
    {
        u32 found = 0;
        for (u32 position = 0; const auto failure = journal.find(position, reader, now); ++position)
            found += failure->remote.port >= least_port;
        return found;
    }

    abi::Failure first(const Reader& reader)
    {
        u32 position = 0;
        return journal.find(position, reader, now).value_or(abi::Failure{});
    }

    Journal journal;
    u64 now = 0;
};

} // namespace

TEST(a_ring_keeps_the_latest_and_counts_all)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    for (u16 port = 0; port < 1000; ++port)
        fixture->add(1, port);
    EXPECT_EQ(fixture->count(administrator), 256);
    EXPECT_EQ(fixture->count(administrator, 1000 - 256), 256);

    const auto statistics = MUST(Box<abi::Statistics>::make(GFP_KERNEL, abi::Statistics{}));
    fixture->journal.count(*statistics);
    EXPECT_EQ(statistics->failures[number(abi::Cause::peer_has_no_listener)], 1000);
    EXPECT_EQ(statistics->rejects[IB_CM_REJ_INVALID_SERVICE_ID], 1000);
}

TEST(repeats_from_other_client_ports_are_merged)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    for (u16 attempt = 0; attempt < 30; ++attempt)
        fixture->add(1, attempt % 3, 40000 + attempt);
    EXPECT_EQ(fixture->count(administrator), 3);
    const abi::Failure merged = fixture->first(administrator);
    EXPECT_EQ(merged.count, 10);
    EXPECT_EQ(merged.first_ago, 29);
    EXPECT_EQ(merged.last_ago, 2);
    EXPECT_EQ(merged.local.port, 40027);
}

TEST(a_user_sees_only_their_own)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    fixture->add(0, 1, 0, Party::Kind::nobody);
    fixture->add(0, 1, 0, Party::Kind::kernel);
    fixture->add(1, 1);
    fixture->add(2, 2);
    EXPECT_EQ(fixture->count(administrator), 4);
    EXPECT_EQ(fixture->count({0, false}), 0);
    EXPECT_EQ(fixture->count({2, false}), 1);

    const abi::Failure own = fixture->first({2, false});
    EXPECT_EQ(own.remote.port, 2);
    EXPECT_EQ(own.owner.name.data(), "owner");
    EXPECT_EQ(own.other.uid, 7);
    EXPECT_EQ(own.other.name.data(), "");
    EXPECT_EQ(fixture->first(administrator).other.name.data(), "other");
}

TEST(a_flood_pushes_out_nobody_elses)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    fixture->add(1, 5000);
    fixture->add(0, 5000, 0, Party::Kind::kernel);
    for (u16 port = 0; port < 1000; ++port) {
        fixture->add(2, port);
        fixture->add(0, port, 0, Party::Kind::nobody);
    }
    EXPECT_EQ(fixture->count(administrator, 5000), 2);
}

TEST(one_user_too_many_replaces_the_idlest)
{
    const auto fixture = MUST(Box<Fixture>::make(GFP_KERNEL));
    fixture->add(0, 1, 0, Party::Kind::kernel);
    for (u32 uid = 0; uid <= 64; ++uid)
        fixture->add(uid, 1);
    fixture->add(1, 2);
    fixture->add(65, 1);
    EXPECT_EQ(fixture->count({1, false}), 2);
    EXPECT_EQ(fixture->count({2, false}), 0);
    EXPECT_EQ(fixture->count({65, false}), 1);
    EXPECT_EQ(fixture->count({0, false}), 1);
    EXPECT_EQ(fixture->count(administrator), 67);
}

SUITE("rdma_cm journal");
