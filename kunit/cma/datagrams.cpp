// SPDX-License-Identifier: GPL-2.0
/// Service look-ups, Q_Keys and multicast groups.
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr Plan look_up{.kind = datagram};
constexpr Plan look_up_with_qps{.qps = true, .kind = datagram};
constexpr const char* group = "239.1.2.3";

int members(const char* name = "soft0")
{
    rtnl_lock();
    const Undo unlock(rtnl_unlock);
    return igmp_members(interface(name).get(), at(group).ipv4.raw());
}

bool joins(End& end, const char* address, void* context = nullptr, int state = FULLMEMBER_JOIN)
{
    return EXPECT_EQ(end.join(at(address), context, state), 0) &&
           end.sees(RDMA_CM_EVENT_MULTICAST_JOIN) &&
           EXPECT_EQ(end.last().raw.param.ud.private_data, context);
}

bool leads_to(const Event& event, const char* host)
{
    return Gid::of(event.raw.param.ud.ah_attr.grh.dgid) == at(host).host();
}

} // namespace

TEST(a_look_up_finds_the_servers_qp)
{
    Pair pair({.to = "192.0.2.2", .from = on_rxe, .qps = true, .kind = datagram});
    ASSERT(pair.request(pattern(180)));
    EXPECT_EQ(pair.server->last().private_data(), pattern(180));
    EXPECT(has_host((*pair.server)->route.addr.dst_addr, on_rxe));
    EXPECT_EQ(pair.client.qp().qp_state, IB_QPS_RTS);
    EXPECT_EQ(pair.client.qp().qkey, RDMA_UDP_QKEY);

    ASSERT(pair.establish(pattern(136, 3)));
    const Event& answer = pair.client.last();
    EXPECT_EQ(answer.private_data(), pattern(136, 3));
    EXPECT_EQ(answer.raw.param.ud.qp_num, (*pair.server)->qp->qp_num);
    EXPECT_EQ(answer.raw.param.ud.qkey, RDMA_UDP_QKEY);
    EXPECT(leads_to(answer, "192.0.2.2"));
    EXPECT(pair.server->sees_nothing());
}

TEST(too_much_private_data_is_refused)
{
    Pair pair(look_up);
    ASSERT(pair.reach());
    EXPECT_EQ(pair.client.connect(pattern(181)), -EINVAL);
    ASSERT(pair.request());
    EXPECT_EQ(pair.server->accept(pattern(137)), -EINVAL);
    EXPECT(pair.client.sees(RDMA_CM_EVENT_UNREACHABLE, IB_SIDR_REJECT));
}

TEST(a_server_can_choose_the_qkey)
{
    Pair pair(look_up);
    ASSERT(pair.request());
    pair.server->parameters.qkey = 0x1234;
    ASSERT(pair.establish());
    EXPECT_EQ(pair.client.last().raw.param.ud.qkey, 0x1234);
    EXPECT_EQ(pair.client.advice(IB_QPS_INIT).qkey, 0x1234);
    EXPECT_EQ(pair.server->advice(IB_QPS_INIT).qkey, 0x1234);
}

TEST(a_clients_qkey_cannot_change)
{
    Blames blames;
    Pair pair(look_up);
    ASSERT(pair.request());
    EXPECT_EQ(pair.client.advice(IB_QPS_INIT).qkey, RDMA_UDP_QKEY);
    pair.server->parameters.qkey = 0x1234;
    ASSERT_EQ(pair.server->accept(), 0);
    EXPECT(pair.client.sees(RDMA_CM_EVENT_ADDR_ERROR, -EINVAL));
    EXPECT(blames.were(Cause::qkey_mismatch));
}

TEST(a_servers_qkey_cannot_change)
{
    Pair pair(look_up_with_qps);
    ASSERT(pair.request());
    pair.server->parameters.qkey = 0x1234;
    EXPECT_EQ(pair.server->accept(), -EINVAL);
    EXPECT(pair.client.sees(RDMA_CM_EVENT_UNREACHABLE, IB_SIDR_REJECT));
}

TEST(a_rejected_look_up_is_unreachable)
{
    Pair pair(look_up);
    pair.client.habits.refuses = RDMA_CM_EVENT_UNREACHABLE;
    ASSERT(pair.request());
    EXPECT_EQ(pair.server->reject(pattern(136)), 0);
    ASSERT(pair.client.is_destroyed_by(RDMA_CM_EVENT_UNREACHABLE, IB_SIDR_REJECT));
    EXPECT_EQ(pair.client.last().private_data(), pattern(136));
}

TEST(a_refused_look_up_is_rejected)
{
    Blames blames;
    Pair pair(look_up);
    pair.listener.habits.refuses = RDMA_CM_EVENT_CONNECT_REQUEST;
    ASSERT(pair.request());
    EXPECT(pair.client.sees(RDMA_CM_EVENT_UNREACHABLE, IB_SIDR_REJECT));
    EXPECT(blames.were(Cause::refused_by_owner, Cause::peer_rejected));
}

TEST(nobody_offers_the_service)
{
    Blames blames;
    End client(datagram);
    ASSERT(client.reach(at(on_rxe, 7000)));
    ASSERT_EQ(client.connect(), 0);
    EXPECT(client.sees(RDMA_CM_EVENT_UNREACHABLE, IB_SIDR_UNSUPPORTED));
    EXPECT(blames.were(Cause::refused_no_listener, Cause::peer_has_no_listener));
}

TEST(a_full_member_joins_with_igmp)
{
    End end(datagram);
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    ASSERT(joins(end, group, &end));
    EXPECT_EQ(members(), 1);
    const rdma_ud_param& joined = end.last().raw.param.ud;
    EXPECT_EQ(joined.qp_num, 0xffffff);
    EXPECT_EQ(joined.qkey, RDMA_UDP_QKEY);
    EXPECT_EQ(joined.ah_attr.grh.hop_limit, 64);
    EXPECT_EQ(end.last().gid_type, IB_GID_TYPE_ROCE_UDP_ENCAP);
    EXPECT(leads_to(end.last(), group));

    rdma_leave_multicast(end, at("239.1.2.4").raw());
    EXPECT_EQ(members(), 1);
    rdma_leave_multicast(end, at(group).raw());
    EXPECT_EQ(members(), 0);
}

TEST(a_send_only_member_stays_out_of_igmp)
{
    End sender(datagram), member(datagram);
    ASSERT_EQ(sender.bind(at(on_rxe)), 0);
    ASSERT_EQ(member.bind(at(on_rxe)), 0);
    ASSERT(joins(sender, group, nullptr, SENDONLY_FULLMEMBER_JOIN));
    EXPECT_EQ(members(), 0);
    ASSERT(joins(member, group));
    sender.destroy();
    EXPECT_EQ(members(), 1);
    member.destroy();
    EXPECT_EQ(members(), 0);
}

TEST(a_program_leaves_by_context)
{
    End end({RDMA_PS_UDP, IB_QPT_UD, true});
    int full = 0;
    int send_only = 0;
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    ASSERT(joins(end, group, &full) && joins(end, group, &send_only, SENDONLY_FULLMEMBER_JOIN));
    cmxx_rdma_leave_multicast(end, &full);
    EXPECT_EQ(members(), 0);
}

TEST(leaving_at_once_cancels_the_event)
{
    End end(datagram);
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    rdma_lock_handler(end);
    EXPECT_EQ(end.join(at(group)), 0);
    rdma_leave_multicast(end, at(group).raw());
    rdma_unlock_handler(end);
    EXPECT(end.sees_nothing());
    EXPECT_EQ(members(), 0);
}

TEST(leaving_waits_for_the_joins_handler)
{
    End end(datagram);
    end.habits.stalls_on = RDMA_CM_EVENT_MULTICAST_JOIN;
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    ASSERT_EQ(end.join(at(group)), 0);
    ASSERT(end.is_stalled());
    const Thread leaver([&] { rdma_leave_multicast(end, at(group).raw()); });
    msleep(20);
    EXPECT(!leaver.finished());
    end.resume();
}

TEST(refusing_a_join_leaves_the_group)
{
    End end(datagram);
    end.habits.refuses = RDMA_CM_EVENT_MULTICAST_JOIN;
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    ASSERT_EQ(end.join(at(group)), 0);
    EXPECT(end.is_destroyed_by(RDMA_CM_EVENT_MULTICAST_JOIN));
    EXPECT_EQ(members(), 0);
}

TEST(joins_that_cannot_be)
{
    End wildcard(datagram), iwarp(datagram), managed(datagram), end(datagram);
    EXPECT_EQ(end.join(at(group)), -EINVAL);
    ASSERT_EQ(wildcard.bind(at("0.0.0.0")), 0);
    EXPECT_EQ(wildcard.join(at(group)), -EINVAL);
    ASSERT_EQ(iwarp.bind(at(on_siw)), 0);
    EXPECT_EQ(iwarp.join(at(group)), -ENOSYS);
    ASSERT_EQ(managed.bind(at(on_rxe)), 0);
    ASSERT_EQ(managed.create_qp(), 0);
    EXPECT_EQ(managed.join(at(group)), -EINVAL);
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    EXPECT_EQ(end.join(at("0.0.0.0")), -EINVAL);
    EXPECT_EQ(end.join(at("ff0e::1")), -ENOTSUPP);
    EXPECT(end.sees_nothing());
    EXPECT_EQ(members(), 0);
}

TEST(a_join_fails_once_its_source_is_gone)
{
    Blames blames;
    const auto fabric = MUST(Fabric::roce());
    End end(datagram);
    end.habits.refuses = RDMA_CM_EVENT_MULTICAST_ERROR;
    {
        const Change change("ip address add 10.6.0.1/24 dev near1",
                            "ip address delete 10.6.0.1/24 dev near1");
        ASSERT(fabric->near.comes_to_have("10.6.0.1", 1));
        ASSERT_EQ(end.bind(at("10.6.0.1")), 0);
    }
    ASSERT(fabric->near.comes_to_lack("10.6.0.1", 1));
    ASSERT_EQ(end.join(at(group)), 0);
    EXPECT(end.is_destroyed_by(RDMA_CM_EVENT_MULTICAST_ERROR, -ENOENT));
    EXPECT(blames.were(Cause::join_failed));
    EXPECT_EQ(members("near1"), 0);
}

TEST(roce_v1_groups_need_no_igmp)
{
    const auto fabric = MUST(Fabric::roce());
    ASSERT(make_near_default_to_roce_v1());
    End end(datagram);
    ASSERT_EQ(end.bind(at("203.0.113.1")), 0);
    ASSERT(joins(end, group));
    EXPECT(leads_to(end.last(), "ff0e::ffff:239.1.2.3"));
    EXPECT_EQ(end.last().gid_type, IB_GID_TYPE_ROCE);
    EXPECT_EQ(end.last().raw.param.ud.ah_attr.grh.hop_limit, 1);
    EXPECT_EQ(members("near1"), 0);
    ASSERT(joins(end, "ff0e::1"));
    EXPECT(leads_to(end.last(), "ff0e::1"));
}

SUITE("rdma_cm datagrams");
