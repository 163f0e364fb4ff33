// SPDX-License-Identifier: GPL-2.0
/// Where RoCE's frames go: the port, the MACs, the VLAN and the GID type, on both sides.
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;
using wire::Attribute;

namespace {

constexpr Plan across{.to = "203.0.113.101", .far = true};
constexpr u8 router = 0xfe;

/// By default, the first cable.
struct Way {
    u8 port = 1;
    u16 vlan = untagged;
    ib_gid_type gid_type = IB_GID_TYPE_ROCE_UDP_ENCAP;
    Mac client_has = mac(near_side, port);
    Mac server_has = mac(far_side, port);
    Mac client_sends_to = server_has;
    Mac server_sends_to = client_has;
};

void expect_frame(const char* what, const Frame& frame, const Way& way, bool from_client,
                  const End& sender)
{
    const Note note(what);
    EXPECT_EQ(frame.port, way.port);
    EXPECT_EQ(frame.vlan, way.vlan);
    EXPECT_EQ(frame.gid_type, way.gid_type);
    EXPECT_EQ(frame.from_mac, from_client ? way.client_has : way.server_has);
    EXPECT_EQ(frame.to_mac, from_client ? way.client_sends_to : way.server_sends_to);
    EXPECT(frame.from == sender.source().host());
    EXPECT(frame.to == sender.destination().host());
}

Frame data_frame(const End& end)
{
    return Frame::along(end.advice(IB_QPS_RTR).ah_attr);
}

/// Establishes the connection, whose MADs and whose QPs must all take this way.
bool goes(Fabric& fabric, Pair& pair, const Way& way)
{
    if (!pair.establish())
        return false;
    const End& client = pair.client;
    const End& server = *pair.server;
    expect_frame("the REQ", fabric.near.sent(Attribute::req), way, true, client);
    expect_frame("the REP", fabric.far.sent(Attribute::rep), way, false, server);
    expect_frame("the RTU", fabric.near.sent(Attribute::rtu), way, true, client);
    expect_frame("the client's QP", data_frame(client), way, true, client);
    expect_frame("the server's QP", data_frame(server), way, false, server);
    return EXPECT_EQ(client->port_num, way.port) && EXPECT_EQ(server->port_num, way.port);
}

/// The same for a new connection, and then for a look-up.
void expect_way(Fabric& fabric, Plan plan, const Way& way)
{
    plan.far = true;
    {
        Pair connection(plan);
        EXPECT(goes(fabric, connection, way));
    }
    plan.kind = datagram;
    Pair look_up(plan);
    ASSERT(look_up.establish());
    expect_frame("the SIDR_REQ", fabric.near.sent(Attribute::sidr_req), way, true, look_up.client);
    expect_frame("the SIDR_REP", fabric.far.sent(Attribute::sidr_rep), way, false, *look_up.server);
    const Event& answer = look_up.client.last();
    EXPECT_EQ(answer.raw.param.ud.ah_attr.roce.dmac, way.client_sends_to);
    EXPECT_EQ(answer.gid_type, way.gid_type);
}

constexpr Way routed{.client_sends_to = mac(near_side, router),
                     .server_sends_to = mac(far_side, router)};

/// `team` is a bond of `left` and `right`, which lead to two addresses on the far side.
Change bonded_cables()
{
    return {R"(
modprobe bonding max_bonds=0
ip -batch - <<END
link add team type bond mode active-backup fail_over_mac active
link add left address 02:00:00:00:01:0a type veth peer left address 02:00:00:00:02:0a netns far
link add right address 02:00:00:00:01:0b type veth peer right address 02:00:00:00:02:0b netns far
link set left master team
link set right master team
address add 10.5.0.1/24 dev team
link set team up
END
ip -netns far -batch - <<END
address add 10.5.0.101/24 dev left
address add 10.5.0.102/24 dev right
link set left up
link set right up
END
ip link set team type bond active_slave left
)",
            "ip link delete team; ip link delete left; ip link delete right"};
}

} // namespace

TEST(on_one_link)
{
    const auto fabric = MUST(Fabric::roce());
    expect_way(*fabric, {.to = "203.0.113.101"}, {});
    expect_way(*fabric, {.to = "2001:db8:2::101"}, {});
}

TEST(on_a_vlan)
{
    const auto fabric = MUST(Fabric::roce());
    expect_way(*fabric, {.to = "10.0.10.101"}, {.vlan = 10});
    expect_way(*fabric, {.to = "10.0.10.101", .listen_on = "0.0.0.0"}, {.vlan = 10});
}

TEST(through_a_gateway)
{
    const auto fabric = MUST(Fabric::roce());
    expect_way(*fabric, {.to = "10.9.0.1"}, routed);
    EXPECT_EQ(fabric->near.sent(Attribute::req).hop_limit, 33);
    EXPECT_EQ(fabric->far.sent(Attribute::rep).hop_limit, 64);
}

TEST(two_ports_on_one_subnet)
{
    const auto fabric = MUST(Fabric::roce());
    for (const char* listener : {"203.0.113.102", "0.0.0.0"})
        expect_way(*fabric, {.to = "203.0.113.102", .from = "203.0.113.2", .listen_on = listener},
                   {.port = 2});
    expect_way(*fabric, {.to = "203.0.113.101", .from = "203.0.113.1"}, {});
}

TEST(the_scope_chooses_among_equal_link_local_addresses)
{
    constexpr struct {
        const char* to;
        const char* from;
        const char* listen_on;
        Way way;
    } rows[] = {
        {"fe80::101%near1", "fe80::1%near1", "fe80::101%far1", {}},
        {"fe80::101%near2", "fe80::1%near2", "fe80::101%far2", {.port = 2}},
        {"fe80::101%near1.10", "fe80::1%near1.10", "fe80::101%far1.10", {.vlan = 10}},
    };
    const auto fabric = MUST(Fabric::roce());
    for (const auto& row : rows) {
        expect_way(*fabric, {row.to, row.from, row.listen_on}, row.way);
        expect_way(*fabric, {row.to, nullptr, "::"}, row.way);
    }
}

TEST(a_link_local_listener_keeps_to_its_link)
{
    const auto fabric = MUST(Fabric::roce());
    Pair pair({.to = "fe80::101%near2", .listen_on = "fe80::101%far1", .far = true});
    ASSERT(pair.reach());
    ASSERT_EQ(pair.client.connect(), 0);
    EXPECT(pair.client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));

    const u16 port = pair.listener.port();
    End same({.network = &far_network()});
    EXPECT_EQ(same.bind(at("fe80::101%far1", port, far_network())), -EADDRINUSE);
    EXPECT_EQ(same.bind(at("fe80::101%far2", port, far_network())), 0);
}

TEST(the_clients_port_chooses_the_roce_version)
{
    const auto fabric = MUST(Fabric::roce());
    ASSERT(make_near_default_to_roce_v1());
    constexpr ib_gid_type v1 = IB_GID_TYPE_ROCE;
    expect_way(*fabric, {.to = "203.0.113.101"}, {.gid_type = v1});
    expect_way(*fabric, {.to = "2001:db8:2::101"}, {.gid_type = v1});
    expect_way(*fabric, {.to = "10.0.10.101"}, {.vlan = 10, .gid_type = v1});
    expect_way(*fabric, {.to = "203.0.113.102", .from = "203.0.113.2"}, {.port = 2});
    // Only v2 can cross a router.
    expect_way(*fabric, {.to = "10.9.0.1"}, routed);
}

TEST(the_type_of_service_becomes_a_vlan_priority)
{
    const auto fabric = MUST(Fabric::roce());
    ASSERT(shell("cd /sys/kernel/config/rdma_cm; mkdir near0;"
                 "echo 40 >near0/ports/1/default_roce_tos; rmdir near0"));
    constexpr u8 low_delay = 0x10;
    for (const bool chosen : {false, true}) {
        Pair pair({.to = "10.0.10.101", .far = true});
        if (chosen)
            rdma_set_service_type(pair.client, low_delay);
        ASSERT(pair.establish());
        for (const Frame& frame : {fabric->near.sent(Attribute::req), data_frame(pair.client),
                                   fabric->far.sent(Attribute::rep), data_frame(*pair.server)}) {
            EXPECT_EQ(frame.traffic_class, chosen ? low_delay : 40);
            EXPECT_EQ(frame.service_level, chosen ? 5 : 0);
        }
    }
}

TEST(cold_neighbours_on_both_sides)
{
    const auto fabric = MUST(Fabric::roce());
    for (const char* host : {"203.0.113.101", "2001:db8:2::101"}) {
        for (const Kind& kind : {Kind{}, prompt}) {
            Pair pair({.to = host, .far = true, .kind = kind});
            ASSERT(shell("ip neighbour flush dev near1"));
            ASSERT(pair.reach());
            ASSERT(shell("ip -netns far neighbour flush dev far1"));
            EXPECT(goes(*fabric, pair, {}));
        }
    }
}

TEST(a_silent_neighbour)
{
    Blames blames;
    const auto fabric = MUST(Fabric::roce());
    const Address silent = at("203.0.113.78");
    End hasty, patient, abandoned;
    ASSERT_EQ(rdma_resolve_addr(patient, nullptr, silent.raw(), 60'000), 0);
    ASSERT_EQ(rdma_resolve_addr(abandoned, nullptr, silent.raw(), 60'000), 0);
    ASSERT_EQ(rdma_resolve_addr(hasty, nullptr, silent.raw(), 20), 0);
    EXPECT(hasty.sees(RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT));
    EXPECT(blames.were(Cause::no_neighbour));
    EXPECT_EQ(patient.state(), State::address_query);
    abandoned.destroy();

    const Change answer("ip neighbour replace 203.0.113.78 dev near1 lladdr 02:00:00:00:02:4e",
                        "ip neighbour delete 203.0.113.78 dev near1");
    ASSERT(patient.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    EXPECT_EQ(bytes_at(patient->route.addr.dev_addr.dst_dev_addr, ETH_ALEN), mac(far_side, 0x4e));
    EXPECT_EQ(device_name(patient), "near0");
    // Its first try must not have tied it to near1.
    EXPECT(hasty.reach(at(on_rxe)));
    EXPECT_EQ(device_name(hasty), "rxe0");
}

TEST(a_neighbours_new_mac)
{
    Blames blames;
    const auto fabric = MUST(Fabric::roce());
    Pair moved(across), refusing(across), elsewhere({.to = "10.0.10.101", .far = true});
    refusing.client.habits.refuses = RDMA_CM_EVENT_UNREACHABLE;
    ASSERT(moved.establish() && refusing.reach() && elsewhere.establish());

    ASSERT(shell("ip neighbour replace 203.0.113.101 dev near1 lladdr 02:00:00:00:02:01"));
    EXPECT(moved.client.sees_nothing());

    const Change change(
        "ip neighbour replace 203.0.113.101 dev near1 lladdr 02:00:00:00:02:99;"
        "ip -netns far neighbour replace 203.0.113.1 dev far1 lladdr 02:00:00:00:01:99",
        "ip neighbour delete 203.0.113.101 dev near1;"
        "ip -netns far neighbour delete 203.0.113.1 dev far1");
    EXPECT(moved.client.sees(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT));
    EXPECT(refusing.client.is_destroyed_by(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT));
    EXPECT(blames.were(Cause::neighbour_moved, Cause::neighbour_moved));
    expect_way(*fabric, across,
               {.client_sends_to = mac(far_side, 0x99), .server_sends_to = mac(near_side, 0x99)});
    EXPECT(moved.client.sees_nothing() && elsewhere.client.sees_nothing());
}

TEST(a_deleted_gid_gives_up_its_index_after_its_last_connection)
{
    const auto fabric = MUST(Fabric::roce());
    constexpr Plan plan{.to = "203.0.113.101", .from = "203.0.113.9", .far = true};
    const auto live = Pair::on_heap(plan);
    const auto add_address = [] {
        return Change("ip a add 203.0.113.9/24 dev near1", "ip a del 203.0.113.9/24 dev near1");
    };
    const auto index_of = [](const End& end) { return end->route.addr.dev_addr.sgid_attr->index; };
    u16 index = 0;
    {
        const Change change = add_address();
        ASSERT(fabric->near.comes_to_have(plan.from, 1) && live->establish() && live->disconnect());
        index = index_of(live->client);
    }
    ASSERT(fabric->near.comes_to_lack(plan.from, 1));
    EXPECT(live->client.sees_nothing());
    live->client.destroy();
    // No polling: adding the address would itself free the index, for the next try.
    msleep(4000);

    const Change change = add_address();
    ASSERT(fabric->near.comes_to_have(plan.from, 1));
    End again;
    ASSERT_EQ(again.bind(at(plan.from)), 0);
    EXPECT_EQ(index_of(again), index);
}

TEST(gids_come_and_go)
{
    const auto fabric = MUST(Fabric::roce());
    constexpr Plan plan{.to = "10.6.0.101", .from = "10.6.0.1", .far = true};
    // The second time, the same addresses are on the other cable.
    constexpr struct {
        const char* add;
        const char* remove;
    } cables[] = {
        {"ip a add 10.6.0.1/24 dev near1; ip -netns far a add 10.6.0.101/24 dev far1",
         "ip a del 10.6.0.1/24 dev near1; ip -netns far a del 10.6.0.101/24 dev far1"},
        {"ip a add 10.6.0.1/24 dev near2; ip -netns far a add 10.6.0.101/24 dev far2",
         "ip a del 10.6.0.1/24 dev near2; ip -netns far a del 10.6.0.101/24 dev far2"},
    };
    for (u8 port = 1; const auto& cable : cables) {
        const auto live = Pair::on_heap(plan);
        {
            const Change change(cable.add, cable.remove);
            ASSERT(fabric->near.comes_to_have(plan.from, port) &&
                   fabric->far.comes_to_have(plan.to, port));
            ASSERT(goes(*fabric, *live, {.port = port}));
        }
        ASSERT(fabric->near.comes_to_lack(plan.from, port) &&
               fabric->far.comes_to_lack(plan.to, port));
        EXPECT_EQ(End().bind(at(plan.from)), -EADDRNOTAVAIL);
        EXPECT(live->client.sees_nothing() && live->server->sees_nothing());
        ++port;
    }
}

TEST(a_bond_fails_over)
{
    Blames blames;
    const Change bond = bonded_cables();
    const auto fabric = MUST(Box<Fabric>::make(GFP_KERNEL));
    MUST(fabric->near.add_roce("near0", init_net, {"left", "right"}));
    MUST(fabric->far.add_roce("far0", far_network(), {"left", "right"}));

    const auto outgoing = Pair::on_heap({.to = "10.5.0.101", .far = true});
    ASSERT(goes(*fabric, *outgoing,
                {.client_has = mac(near_side, 0x0a), .server_has = mac(far_side, 0x0a)}));
    End listener, wildcard, unrelated, visitor({.network = &far_network()});
    listener.habits.refuses = RDMA_CM_EVENT_ADDR_CHANGE;
    ASSERT_EQ(listener.listen(at("10.5.0.1")), 0);
    ASSERT_EQ(wildcard.listen(at("0.0.0.0")), 0);
    ASSERT_EQ(unrelated.bind(at(on_rxe)), 0);
    ASSERT(visitor.reach(at("10.5.0.1", wildcard.port())));
    ASSERT_EQ(visitor.connect(), 0);
    End* incoming = wildcard.next_request();
    ASSERT(incoming);

    ASSERT(shell("ip link set team type bond active_slave right"));
    EXPECT(outgoing->client.sees(RDMA_CM_EVENT_ADDR_CHANGE));
    EXPECT(incoming->sees(RDMA_CM_EVENT_ADDR_CHANGE));
    EXPECT(listener.is_destroyed_by(RDMA_CM_EVENT_ADDR_CHANGE));
    EXPECT(wildcard.sees_nothing() && unrelated.sees_nothing() && outgoing->server->sees_nothing());
    EXPECT(blames.were(Cause::address_changed, Cause::address_changed, Cause::address_changed));

    ASSERT(fabric->near.comes_to_have("10.5.0.1", 2) && fabric->near.comes_to_lack("10.5.0.1", 1));
    expect_way(*fabric, {.to = "10.5.0.102"},
               {.port = 2, .client_has = mac(near_side, 0x0b), .server_has = mac(far_side, 0x0b)});
}

TEST(a_source_address_can_choose_the_flow_label)
{
    constexpr u32 label = 0x12345;
    Pair pair({.to = "2001:db8::1"});
    Address source = at("2001:db8::2");
    source.flow_info = label;
    ASSERT_EQ(pair.client.bind(source), 0);
    ASSERT(pair.request());
    EXPECT_EQ(network_order((*pair.server)->route.path_rec->flow_label), label);
}

SUITE("rdma_cm RoCE addresses");
