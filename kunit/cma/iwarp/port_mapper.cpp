// SPDX-License-Identifier: GPL-2.0
/// The port mapper's protocol, over a real netlink socket.
#include "kunit/cma/iwarp/fake_daemon.hpp"

namespace cmxx::test {
namespace {

constexpr int registration = RDMA_NL_IWPM_REG_PID;
constexpr int add = RDMA_NL_IWPM_ADD_MAPPING;
constexpr int query = RDMA_NL_IWPM_QUERY_MAPPING;
constexpr int removal = RDMA_NL_IWPM_REMOVE_MAPPING;
constexpr int peer = RDMA_NL_IWPM_REMOTE_INFO;
constexpr int error = RDMA_NL_IWPM_HANDLE_ERR;
constexpr int resync = RDMA_NL_IWPM_MAPINFO;
constexpr int count = RDMA_NL_IWPM_MAPINFO_NUM;
constexpr int hello = RDMA_NL_IWPM_HELLO;
constexpr u16 fine = 0;
constexpr u32 no_flags = 0;

/// A bench with a daemon that has greeted the module and accepted its registration.
struct Host : Bench {
    static Result<Box<Host>> make(u16 version = IWPM_UABI_VERSION)
    {
        auto host = TRY(Box<Host>::make(GFP_KERNEL));
        host->daemon = TRY(FakeDaemon::start());
        host->daemon->greet(version);
        TRY(check(host->daemon->accept_registration(version)));
        return host;
    }

    /// The daemon plays `part` while the call waits for it.
    static void listen(iw_cm_id* id, auto part)
    {
        const Thread caller([id] { EXPECT_EQ(iw_cm_listen(id, 4), 0); });
        part();
    }

    void connect(iw_cm_id* id, auto part)
    {
        driver.raises = IW_CM_EVENT_CLOSE;
        const Thread caller([id] { EXPECT_EQ(test::connect(id), 0); });
        part();
    }

    /// Answers the request to map a listener.
    void grant(const Storage& local, const Storage& mapped)
    {
        EXPECT_EQ(daemon->send(add, daemon->their_sequence(), local, mapped, fine), 0);
    }

    /// Mapped to the port after its own.
    iw_cm_id* mapped_listener(u8 host, u16 port)
    {
        iw_cm_id* id = idle();
        id->local_addr = ipv4(host, port);
        listen(id, [&] {
            ASSERT(daemon->receive(add));
            grant(id->local_addr, ipv4(host, port + 1));
        });
        return id;
    }

    /// A peer at port `real`, which will connect from `mapped`, has asked for the listener.
    [[gnu::noinline]] void announce_peer(iw_cm_id* listener, u16 real, u16 mapped)
    {
        EXPECT_EQ(daemon->send(peer, u32{0}, listener->local_addr, ipv4(2, real),
                               listener->m_local_addr, ipv4(2, mapped), fine),
                  0);
    }

    /// The event for a request from port `mapped`.
    const iw_cm_event& request_from(iw_cm_id* listener, u16 mapped)
    {
        const int before = consumer.handled.load();
        consumer.reaction = [](iw_cm_id*, const iw_cm_event&) { return -ECONNABORTED; };
        driver.request(listener, mapped);
        consumer.has_handled(before + 1);
        return consumer.seen[before].event;
    }

    Box<FakeDaemon> daemon;
};

void expect_unmapped(iw_cm_id* id)
{
    EXPECT_EQ(bytes_of(id->m_local_addr), bytes_of(id->local_addr));
    EXPECT_EQ(bytes_of(id->m_remote_addr), bytes_of(id->remote_addr));
}

} // namespace

TEST(the_first_listener_registers_maps_and_unmaps)
{
    auto host = MUST(Box<Host>::make(GFP_KERNEL));
    host->daemon = MUST(FakeDaemon::start());
    FakeDaemon& daemon = *host->daemon;
    daemon.greet(IWPM_UABI_VERSION + 1);
    OwnedId id(host->idle());
    Host::listen(id, [&] {
        ASSERT(daemon.expect(registration, daemon.our_sequence(), Text<16>{"eth9"},
                             Text<32>{"fake0"}, Text<32>{"iWarpPortMapperUser"}));
        EXPECT_EQ(daemon.accept_registration(), 0);
        ASSERT(daemon.expect(add, daemon.our_sequence(), id->local_addr, no_flags));
        host->grant(id->local_addr, ipv4(1, 5555));
    });
    EXPECT(id->mapped);
    EXPECT_EQ(bytes_of(id->m_local_addr), bytes_of(ipv4(1, 5555)));
    id.destroy();
    EXPECT(daemon.expect(removal, daemon.our_sequence(), ipv4(1, 1000)));
}

TEST(a_connection_maps_both_ends_and_keeps_its_scope)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    const OwnedId id(host->idle());
    id->local_addr = ipv6(1, 1000);
    id->remote_addr = ipv6(2, 2000);
    host->connect(id, [&] {
        ASSERT(
            daemon.expect(query, daemon.our_sequence(), id->local_addr, id->remote_addr, no_flags));
        Storage remote = ipv6(3, 2001);
        Address::of(remote).scope = 0;
        EXPECT_EQ(daemon.send(query, daemon.their_sequence(), id->local_addr, id->remote_addr,
                              ipv6(1, 1001), remote, fine),
                  0);
    });
    EXPECT_EQ(bytes_of(id->m_local_addr), bytes_of(ipv6(1, 1001)));
    EXPECT_EQ(bytes_of(id->m_remote_addr), bytes_of(ipv6(3, 2001)));
}

TEST(a_query_is_applied_only_if_it_succeeds_and_matches)
{
    struct Row {
        u16 local, remote, error;
        bool applied;
    };
    for (const Row row : {Row{1000, 2000, 0, true}, Row{1000, 2000, 16, false},
                          Row{9, 2000, 0, false}, Row{1000, 9, 0, false}}) {
        auto host = MUST(Host::make());
        FakeDaemon& daemon = *host->daemon;
        OwnedId id(host->idle());
        host->connect(id, [&] {
            ASSERT(daemon.receive(query));
            EXPECT_EQ(daemon.send(query, daemon.their_sequence(), ipv4(1, row.local),
                                  ipv4(2, row.remote), ipv4(1, 1001), ipv4(0, 2001), row.error),
                      0);
        });
        // A wildcard in the answer stands for the host that was asked.
        EXPECT_EQ(bytes_of(id->m_remote_addr), bytes_of(ipv4(2, 2000 + row.applied)));
        EXPECT_EQ(Address::of(id->m_local_addr).port(), 1000 + row.applied);
        id.destroy();
        EXPECT(daemon.receive(removal));
    }
}

TEST(a_refused_mapping_is_not_removed)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    OwnedId id(host->idle());
    Host::listen(id, [&] {
        ASSERT(daemon.receive(add));
        EXPECT_EQ(daemon.send(error, daemon.their_sequence(), u16{12}), 0);
    });
    expect_unmapped(id);
    id.destroy();
    EXPECT(daemon.hears_nothing());
}

TEST(an_answer_must_fit_its_question)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    const OwnedId id(host->idle());
    const Storage& local = id->local_addr;
    Host::listen(id, [&] {
        ASSERT(daemon.receive(add));
        const u32 sequence = daemon.their_sequence();
        EXPECT_EQ(daemon.send(add, sequence + 1, local, local, fine), -EINVAL);
        EXPECT_EQ(daemon.send(add, sequence, local, ipv6(1, 7), fine), -EINVAL);
        EXPECT_EQ(daemon.send(query, sequence, local, local, local, local, fine), -EINVAL);
        host->grant(local, ipv4(1, 5555));
        EXPECT_EQ(daemon.send(add, sequence, local, local, fine), -EINVAL);
    });
    EXPECT_EQ(Address::of(id->m_local_addr).port(), 5555);
}

TEST(a_driver_that_binds_its_own_port_says_so)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    host->driver.device.iw_driver_flags = IW_F_NO_PORT_MAP;
    const OwnedId id(host->idle());
    Host::listen(id, [&] {
        ASSERT(daemon.expect(add, daemon.our_sequence(), id->local_addr, u32{1}));
        host->grant(id->local_addr, id->local_addr);
    });
}

TEST(an_old_daemon_gets_no_flags_and_no_id_that_needs_them)
{
    auto host = MUST(Host::make(IWPM_UABI_VERSION_MIN));
    FakeDaemon& daemon = *host->daemon;
    const OwnedId id(host->idle());
    Host::listen(id, [&] {
        ASSERT(daemon.expect(add, daemon.our_sequence(), id->local_addr));
        host->grant(id->local_addr, id->local_addr);
    });
    host->driver.device.iw_driver_flags = IW_F_NO_PORT_MAP;
    OwnedId(host->listening()).destroy();
    EXPECT(daemon.hears_nothing());
}

TEST(an_announced_peer_is_known_by_its_real_address_once)
{
    auto host = MUST(Host::make());
    const OwnedId listener(host->mapped_listener(0, 1000));
    host->announce_peer(listener, 41, 50);
    host->announce_peer(listener, 42, 50);

    const iw_cm_event& known = host->request_from(listener, 50);
    EXPECT_EQ(bytes_of(known.remote_addr), bytes_of(ipv4(2, 42)));
    EXPECT_EQ(bytes_of(known.local_addr), bytes_of(ipv4(1, 1000)));
    const iw_cm_event& stranger = host->request_from(listener, 50);
    EXPECT_EQ(bytes_of(stranger.remote_addr), bytes_of(ipv4(2, 50)));
    EXPECT_EQ(bytes_of(stranger.local_addr), bytes_of(ipv4(1, 1001)));
}

TEST(the_oldest_peer_makes_room)
{
    auto host = MUST(Host::make());
    const OwnedId listener(host->mapped_listener(1, 1000));
    for (u16 port = 1; port <= 4097; ++port)
        host->announce_peer(listener, 9999, port);
    EXPECT_EQ(Address::of(host->request_from(listener, 1).remote_addr).port(), 1);
    EXPECT_EQ(Address::of(host->request_from(listener, 2).remote_addr).port(), 9999);
}

TEST(a_new_daemon_is_told_the_living_mappings)
{
    auto host = MUST(Host::make());
    const OwnedId first(host->mapped_listener(1, 1000));
    OwnedId gone(host->mapped_listener(1, 2000));
    const OwnedId last(host->mapped_listener(0, 3000));
    host->daemon->stop();
    gone.destroy();
    const OwnedId meanwhile(host->listening());
    expect_unmapped(meanwhile);

    auto daemon = MUST(FakeDaemon::start());
    daemon->greet();
    EXPECT_EQ(daemon->send(resync, protocol, u16{IWPM_UABI_VERSION}), 0);
    EXPECT(daemon->expect(resync, first->local_addr, ipv4(1, 1001), no_flags));
    EXPECT(daemon->expect(resync, last->local_addr, ipv4(0, 3001), no_flags));
    EXPECT(daemon->expect(count, daemon->our_sequence(), u32{2}));
    EXPECT_EQ(daemon->send(count, daemon->their_sequence(), u32{2}, u32{2}), 0);
}

/// Both kinds of silence share one wait, which is long.
TEST(silence_delays_one_call_and_fails_none)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    OwnedId unanswered(host->idle());
    const OwnedId unregistered(host->idle());
    Host::listen(unanswered, [&] {
        ASSERT(daemon.receive(add));
        daemon.greet();
        Host::listen(unregistered, [&] { EXPECT(daemon.receive(registration)); });
    });
    expect_unmapped(unanswered);
    expect_unmapped(unregistered);
    OwnedId(host->listening()).destroy();
    EXPECT(daemon.hears_nothing());

    EXPECT_EQ(daemon.accept_registration(), 0);
    unanswered.destroy();
    EXPECT(daemon.receive(removal));
}

TEST(a_message_cut_anywhere_is_refused)
{
    auto host = MUST(Host::make());
    auto body = MUST(Box<Body>::make(GFP_KERNEL));
    // Each call has a body on its stack, and six would be too many for one frame.
    const auto expect_cuts_refused = [&](int operation,
                                         const auto&... values) __attribute__((noinline)) {
        const Note note("operation", operation);
        *body = Body::of(values...);
        // Only the padding of the last attribute is optional.
        for (size_t size = 0; size < body->size - 2; ++size)
            ASSERT_EQ(host->daemon->send_bytes(operation, body->bytes().first(size)), -EINVAL);
        EXPECT_EQ(host->daemon->send_bytes(operation, body->bytes()), 0);
    };
    const Storage address = ipv4(1, 1);
    const u16 version = IWPM_UABI_VERSION;
    expect_cuts_refused(registration, u32{0}, Text<2>{"d"}, protocol, version, fine);
    expect_cuts_refused(peer, u32{0}, address, address, address, address, fine);
    expect_cuts_refused(error, u32{0}, fine);
    expect_cuts_refused(resync, protocol, version);
    expect_cuts_refused(count, u32{0}, u32{0}, u32{0});
    expect_cuts_refused(hello, version);
}

TEST(a_malformed_field_is_refused)
{
    auto host = MUST(Host::make());
    FakeDaemon& daemon = *host->daemon;
    const Storage address = ipv4(1, 1);
    const u16 version = IWPM_UABI_VERSION;
    EXPECT_EQ(daemon.send(hello, u8{4}), -EINVAL);
    EXPECT_EQ(daemon.send(hello, u16{2}), -EINVAL);
    EXPECT_EQ(daemon.send(resync, Text<20>{"iWarpPortMapperUseR"}, version), -EINVAL);
    EXPECT_EQ(daemon.send(registration, u32{0}, u8{'d'}, protocol, version, fine), -EINVAL);
    EXPECT_EQ(daemon.send(peer, u32{0}, address, address, address, u32{AF_INET}, fine), -EINVAL);
    EXPECT_EQ(daemon.send(peer, u32{0}, address, Storage{}, address, Storage{}, fine), -EINVAL);
    EXPECT_EQ(daemon.send(removal, u32{0}, address), -EINVAL);
    const nlattr endless{0, 1};
    EXPECT_EQ(daemon.send_bytes(hello, bytes_at(&endless, sizeof(endless))), -EINVAL);
    EXPECT(daemon.hears_nothing());
}

TEST(attributes_may_come_in_any_order_among_unknown_ones)
{
    auto host = MUST(Host::make());
    const u16 version = IWPM_UABI_VERSION;
    Body body;
    body.put(2, bytes_at(&version, sizeof(version)));
    body.put(0, {});
    body.put(77, {});
    body.put(1, bytes_at(&protocol, sizeof(protocol)));
    EXPECT_EQ(host->daemon->send_bytes(resync, body.bytes()), 0);
}

TEST(only_an_administrator_speaks_for_the_daemon)
{
    auto daemon = MUST(FakeDaemon::start());
    const Thread user([&] {
        drop_net_admin();
        EXPECT_EQ(daemon->send(hello, u16{IWPM_UABI_VERSION}), -NOT_PERMITTED);
    });
}

SUITE("iw_cm_port_mapper");

} // namespace cmxx::test
