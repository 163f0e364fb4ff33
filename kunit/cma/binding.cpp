// SPDX-License-Identifier: GPL-2.0
/// Who may have which port.
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr u16 port = 7000;

constexpr u64 service(rdma_ucm_port_space space, u16 number)
{
    return u64{space} << 16 | number;
}

/// Leaves the second namespace four ephemeral ports.
Change few_ports()
{
    return {"ip netns exec far sysctl -q net.ipv4.ip_local_port_range='40062 40065'",
            "ip netns exec far sysctl -q net.ipv4.ip_local_port_range='32768 60999'"};
}

struct FarEnd : End {
    FarEnd() : End({.network = &far_network()}) {}
};

} // namespace

TEST(addresses_on_one_port)
{
    constexpr struct {
        const char* first;
        const char* second;
        int result;
    } rows[] = {
        {"192.0.2.1", "192.0.2.1", -EADDRINUSE},    {"192.0.2.1", "192.0.2.2", 0},
        {"192.0.2.1", "198.51.100.1", 0},           {"192.0.2.1", "0.0.0.0", -EADDRNOTAVAIL},
        {"0.0.0.0", "192.0.2.1", -EADDRNOTAVAIL},   {"0.0.0.0", "0.0.0.0", -EADDRNOTAVAIL},
        {"127.0.0.1", "192.0.2.1", -EADDRNOTAVAIL}, {"2001:db8::1", "2001:db8::1", -EADDRINUSE},
        {"2001:db8::1", "2001:db8::2", 0},          {"2001:db8::1", "::", -EADDRNOTAVAIL},
        {"2001:db8::1", "::1", -EADDRNOTAVAIL},     {"2001:db8::1", "192.0.2.1", 0},
        {"2001:db8::1", "0.0.0.0", -EADDRNOTAVAIL}, {"::", "192.0.2.1", -EADDRNOTAVAIL},
        {"0.0.0.0", "::", -EADDRNOTAVAIL},
    };
    for (const auto& row : rows) {
        const Note note("row", &row - rows);
        End first;
        const End second;
        EXPECT_EQ(first.bind(at(row.first, port)), 0);
        EXPECT_EQ(second.bind(at(row.second, port)), row.result);
        first.destroy();
        if (row.result)
            EXPECT_EQ(second.bind(at(row.second, port)), 0);
    }
}

TEST(an_address_chooses_the_device)
{
    const End roce, iwarp, wildcard, loopback;
    EXPECT_EQ(roce.bind(at(on_rxe)), 0);
    EXPECT_EQ(iwarp.bind(at(on_siw)), 0);
    EXPECT_EQ(wildcard.bind(at("0.0.0.0")), 0);
    EXPECT_EQ(loopback.bind(at("127.0.0.1")), 0);
    EXPECT_EQ(device_name(roce), "rxe0");
    EXPECT_EQ(roce->port_num, 1);
    EXPECT_EQ(device_name(iwarp), "siw0");
    EXPECT_EQ(device_name(wildcard), "none");
    EXPECT_EQ(device_name(loopback), "none");
}

TEST(a_failed_bind_leaves_no_trace)
{
    const End holder, end;
    ASSERT_EQ(holder.bind(at(on_rxe, port)), 0);
    constexpr u16 unix_family = 1;
    EXPECT_EQ(end.bind(Address::any(unix_family)), -EAFNOSUPPORT);
    EXPECT_EQ(end.bind(at("192.0.2.99")), -EADDRNOTAVAIL);
    EXPECT_EQ(end.bind(at("fe80::1")), -EINVAL);
    // An interface that has no RDMA device.
    EXPECT_EQ(end.bind(at("203.0.113.1")), -ENODEV);
    EXPECT_EQ(end.bind(at(on_rxe, port)), -EADDRINUSE);
    EXPECT_EQ(end.state(), State::idle);
    EXPECT_EQ(device_name(end), "none");

    EXPECT_EQ(end.bind(at(on_siw, port)), 0);
    EXPECT_EQ(device_name(end), "siw0");
}

TEST(port_spaces_are_apart)
{
    const End tcp, udp(datagram), ib({RDMA_PS_IB}), ipoib({RDMA_PS_IPOIB, IB_QPT_UD});
    for (const End* end : {&tcp, &udp, &ib, &ipoib}) {
        EXPECT_EQ(end->bind(at("0.0.0.0", port)), 0);
        EXPECT_EQ(rdma_get_service_id(*end, at("0.0.0.0", port).raw()),
                  network_order(service((*end)->ps, port)));
        EXPECT_EQ(End({(*end)->ps}).bind(at("0.0.0.0", port)), -EADDRNOTAVAIL);
    }
    EXPECT_EQ(End({rdma_ucm_port_space{0x123}}).bind(at("0.0.0.0")), -EPROTONOSUPPORT);
    EXPECT_EQ(End({RDMA_PS_IPOIB, IB_QPT_UD}).bind(at(on_rxe)), -EINVAL);
}

TEST(reuse_needs_the_consent_of_all)
{
    const End first, second, unwilling;
    EXPECT_EQ(rdma_set_reuseaddr(first, 1), 0);
    EXPECT_EQ(first.bind(at(on_rxe, port)), 0);
    EXPECT_EQ(unwilling.bind(at(on_rxe, port)), -EADDRINUSE);
    EXPECT_EQ(rdma_set_reuseaddr(second, 1), 0);
    EXPECT_EQ(second.bind(at("0.0.0.0", port)), 0);

    EXPECT_EQ(unwilling.bind(at(on_rxe, port + 1)), 0);
    const End late;
    EXPECT_EQ(rdma_set_reuseaddr(late, 1), 0);
    EXPECT_EQ(late.bind(at(on_rxe, port + 1)), -EADDRINUSE);
    EXPECT_EQ(rdma_set_reuseaddr(unwilling, 1), 0);
    EXPECT_EQ(late.bind(at(on_rxe, port + 1)), 0);
}

TEST(a_listener_shares_with_nobody)
{
    End first, second, third;
    for (const End* end : {&first, &second, &third})
        EXPECT_EQ(rdma_set_reuseaddr(*end, 1), 0);
    EXPECT_EQ(first.bind(at(on_rxe, port)), 0);
    EXPECT_EQ(second.listen(at(on_rxe, port)), -EADDRINUSE);
    EXPECT_EQ(second.state(), State::address_bound);

    first.destroy();
    EXPECT_EQ(rdma_listen(second, 1), 0);
    EXPECT_EQ(third.bind(at(on_rxe, port)), -EADDRINUSE);
}

TEST(afonly_keeps_the_families_apart)
{
    const End ipv4, ipv6, greedy;
    EXPECT_EQ(rdma_set_afonly(ipv6, 1), 0);
    EXPECT_EQ(ipv6.bind(at("::", port)), 0);
    EXPECT_EQ(rdma_set_afonly(greedy, 0), 0);
    EXPECT_EQ(greedy.bind(at("0.0.0.0", port)), -EADDRNOTAVAIL);
    EXPECT_EQ(ipv4.bind(at("0.0.0.0", port)), 0);
}

TEST(afonly_follows_the_namespaces_bindv6only)
{
    const Change change("ip netns exec far sysctl -q net.ipv6.bindv6only=1",
                        "ip netns exec far sysctl -q net.ipv6.bindv6only=0");
    const FarEnd ipv4, ipv6;
    EXPECT_EQ(ipv6.bind(at("::", port)), 0);
    EXPECT_EQ(ipv4.bind(at("0.0.0.0", port)), 0);
}

TEST(namespaces_are_apart)
{
    const End near;
    const FarEnd far, second;
    EXPECT_EQ(near.bind(at("0.0.0.0", port)), 0);
    EXPECT_EQ(far.bind(at("0.0.0.0", port)), 0);
    EXPECT_EQ(second.bind(at("0.0.0.0", port)), -EADDRNOTAVAIL);
    EXPECT_EQ(second.bind(at(on_rxe)), -EADDRNOTAVAIL);
}

TEST(an_id_keeps_its_namespace_alive)
{
    ASSERT(shell("ip netns add brief; ip netns set brief 8"));
    net* brief = get_net_ns_by_id(&init_net, 8);
    ASSERT(brief);
    const End end({.network = brief});
    put_net(brief);
    ASSERT(shell("ip netns delete brief"));
    EXPECT_EQ(end.listen(at("0.0.0.0", port)), 0);
}

TEST(ephemeral_ports_run_out_and_come_back)
{
    const Change change = few_ports();
    std::array<FarEnd, 4> ends;
    unsigned taken = 0;
    for (const End& end : ends) {
        ASSERT_EQ(end.bind(at("0.0.0.0")), 0);
        ASSERT(end.port() >= 40062 && end.port() <= 40065);
        taken |= 1 << (end.port() - 40062);
    }
    EXPECT_EQ(taken, 0xf);

    const FarEnd late;
    EXPECT_EQ(late.bind(at("0.0.0.0")), -EADDRNOTAVAIL);
    const u16 freed = ends[2].port();
    EXPECT_EQ(late.bind(at("0.0.0.0", freed)), -EADDRNOTAVAIL);
    ends[2].destroy();
    EXPECT_EQ(late.bind(at("0.0.0.0")), 0);
    EXPECT_EQ(late.port(), freed);
}

TEST(ephemeral_ports_are_shared_between_destinations)
{
    const Change change = few_ports();
    using Four = std::array<FarEnd, 4>;
    const auto ends = MUST(Box<std::array<Four, 3>>::make(GFP_KERNEL));
    const auto& [to_first, to_other_port, to_other_host] = *ends;
    for (const End& end : to_first)
        EXPECT_EQ(end.resolve(at("10.8.0.1", port)), 0);
    EXPECT_EQ(FarEnd().resolve(at("10.8.0.1", port)), -EADDRNOTAVAIL);
    for (const End& end : to_other_port)
        EXPECT_EQ(end.resolve(at("10.8.0.1", port + 1)), 0);
    for (const End& end : to_other_host)
        EXPECT_EQ(end.resolve(at("10.8.0.2", port)), 0);
    EXPECT_EQ(FarEnd().resolve(at("10.8.0.2", port)), -EADDRNOTAVAIL);
    EXPECT_EQ(FarEnd().bind(at("0.0.0.0")), -EADDRNOTAVAIL);
}

TEST(a_service_id_names_its_port_space)
{
    constexpr u64 whole = ~0ULL;
    constexpr u64 refused = 0;
    constexpr struct {
        rdma_ucm_port_space space;
        u64 asked;
        u64 mask;
        u64 settled;
    } rows[] = {
        {RDMA_PS_IB, service(RDMA_PS_IB, port), whole, service(RDMA_PS_IB, port)},
        {RDMA_PS_IB, service(RDMA_PS_TCP, port), whole, service(RDMA_PS_TCP, port)},
        {RDMA_PS_IB, service(RDMA_PS_UDP, port), whole, service(RDMA_PS_UDP, port)},
        {RDMA_PS_IB, port, 0xffff, service(RDMA_PS_IB, port)},
        {RDMA_PS_TCP, port, 0xffff, service(RDMA_PS_TCP, port)},
        {RDMA_PS_UDP, port, 0xffff, service(RDMA_PS_UDP, port)},
        {RDMA_PS_TCP, service(RDMA_PS_UDP, port), whole, refused},
        {RDMA_PS_TCP, service(RDMA_PS_IB, port), whole, refused},
        {RDMA_PS_IB, 0x1234'5678'0000 | port, whole, refused},
        {RDMA_PS_IPOIB, port, 0xffff, refused},
    };
    for (const auto& row : rows) {
        const Note note("row", &row - rows);
        const End end({row.space});
        const int result = end.bind(at_gid("::", row.asked, row.mask));
        EXPECT_EQ(result, row.settled == refused ? -EPROTONOSUPPORT : 0);
        if (result)
            continue;
        EXPECT_EQ(end.source().ib.service_id, row.settled);
        EXPECT_EQ(end.source().ib.service_mask, whole);
        const End rival({static_cast<rdma_ucm_port_space>(row.settled >> 16)});
        EXPECT_EQ(rival.bind(at("0.0.0.0", port)), -EADDRNOTAVAIL);
    }
}

TEST(a_service_id_can_be_ephemeral)
{
    const End end({RDMA_PS_IB});
    ASSERT_EQ(end.bind(at_gid("::", 0, 0)), 0);
    EXPECT(end.port() >= 32768);
    EXPECT_EQ(end.source().ib.service_id, service(RDMA_PS_IB, end.port()));
}

SUITE("rdma_cm binding");
