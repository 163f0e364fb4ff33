// SPDX-License-Identifier: GPL-2.0
/// What passes between the consumer and the driver while connections come and go.
#include "kunit/cma/iwarp/fakes.hpp"

namespace cmxx::test {
namespace {

std::array<u8, 255> longest_private_data()
{
    std::array<u8, 255> data;
    for (size_t i = 0; i < data.size(); ++i)
        data[i] = i + 1;
    return data;
}

/// The driver's copy of the private data does not outlive the call.
void raise_in_full(Bench& bench, iw_cm_id* id, iw_cm_event_type type, int status)
{
    auto data = longest_private_data();
    const iw_cm_event event{type, status, ipv4(1, 11), ipv4(2, 22), data.data(), &bench, 255, 3, 5};
    EXPECT_EQ(bench.driver.raise(id, event), 0);
    data.fill(0);
}

void expect_in_full(const FakeConsumer::Seen& seen, iw_cm_event_type type, int status)
{
    EXPECT_EQ(seen.event.event, type);
    EXPECT_EQ(seen.event.status, status);
    EXPECT_EQ(seen.event.ord, 3);
    EXPECT_EQ(seen.event.ird, 5);
    EXPECT_EQ(seen.private_data(), longest_private_data());
}

int refuse(iw_cm_id*, const iw_cm_event&)
{
    return -ECONNABORTED;
}

} // namespace

TEST(a_reply_carries_its_data_and_the_plain_addresses)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->connecting());
    EXPECT_EQ(bytes_of(id->m_local_addr), bytes_of(ipv4(1, 1000)));
    EXPECT_EQ(bytes_of(id->m_remote_addr), bytes_of(ipv4(2, 2000)));

    raise_in_full(*bench, id, IW_CM_EVENT_CONNECT_REPLY, 0);
    bench->driver.raise(id, IW_CM_EVENT_CLOSE, -ECONNRESET);
    ASSERT(bench->consumer.has_handled(2));
    const auto& seen = bench->consumer.seen;
    expect_in_full(seen[0], IW_CM_EVENT_CONNECT_REPLY, 0);
    EXPECT_EQ(bytes_of(seen[0].event.local_addr), bytes_of(ipv4(1, 1000)));
    EXPECT_EQ(bytes_of(seen[0].event.remote_addr), bytes_of(ipv4(2, 2000)));
    EXPECT_EQ(bytes_of(id->m_remote_addr), bytes_of(ipv4(2, 22)));
    EXPECT_EQ(seen[1].event.status, -ECONNRESET);
    EXPECT_EQ(seen[1].event.private_data_len, 0);
}

TEST(a_refusal_frees_the_qp_before_the_handler_runs)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->connecting());
    EXPECT_EQ(bench->driver.qp_holds.load(), 1);
    bench->consumer.paused.store(true);
    raise_in_full(*bench, id, IW_CM_EVENT_CONNECT_REPLY, -ECONNREFUSED);
    EXPECT(bench->consumer.is_stuck());
    EXPECT_EQ(bench->driver.qp_holds.load(), 0);
    bench->consumer.paused.store(false);
    ASSERT(bench->consumer.has_handled(1));
    expect_in_full(bench->consumer.seen[0], IW_CM_EVENT_CONNECT_REPLY, -ECONNREFUSED);
}

TEST(a_broken_reply_has_no_private_data)
{
    for (const int status : {-EINVAL, -ECONNRESET}) {
        auto bench = MUST(Bench::make());
        const OwnedId id(bench->connecting());
        iw_cm_event reply{};
        reply.event = IW_CM_EVENT_CONNECT_REPLY;
        reply.status = status;
        reply.private_data = std::bit_cast<void*>(4UL);
        reply.private_data_len = 252;
        bench->driver.raise(id, reply);
        ASSERT(bench->consumer.has_handled(1));
        EXPECT_EQ(bench->consumer.seen[0].event.status, status);
        EXPECT_EQ(bench->consumer.seen[0].event.private_data_len, 0);
    }
}

TEST(a_malformed_reply_is_not_passed_on)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->connecting());
    raise_in_full(*bench, id, IW_CM_EVENT_CONNECT_REPLY, -EINVAL);
    ASSERT(bench->consumer.has_handled(1));
    EXPECT_EQ(bench->consumer.seen[0].event.private_data_len, 0);
}

TEST(a_close_in_place_of_the_reply_is_a_reset)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->connecting());
    bench->driver.raise(id, IW_CM_EVENT_CLOSE);
    ASSERT(bench->consumer.has_handled(1));
    EXPECT_EQ(bench->consumer.seen[0].event.status, -ECONNRESET);
}

TEST(a_request_is_a_new_id_like_its_listener)
{
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->idle());
    listener->local_addr = ipv4(0, 11);
    listener->tos = 0x60;
    listener->tos_set = listener->afonly = true;
    ASSERT_EQ(iw_cm_listen(listener, 1), 0);
    EXPECT_EQ(bytes_of(listener->m_local_addr), bytes_of(ipv4(0, 11)));
    raise_in_full(*bench, listener, IW_CM_EVENT_CONNECT_REQUEST, 0);
    ASSERT(bench->consumer.has_handled(1));

    const auto& seen = bench->consumer.seen[0];
    ASSERT(seen.id != listener);
    const OwnedId id(seen.id);
    expect_in_full(seen, IW_CM_EVENT_CONNECT_REQUEST, 0);
    for (const Storage* local : {&seen.event.local_addr, &std::as_const(id->m_local_addr)})
        EXPECT_EQ(bytes_of(*local), bytes_of(ipv4(1, 11)));
    for (const Storage* remote : {&seen.event.remote_addr, &std::as_const(id->m_remote_addr)})
        EXPECT_EQ(bytes_of(*remote), bytes_of(ipv4(2, 22)));
    EXPECT_EQ(id->provider_data, bench.get());
    EXPECT_EQ(id->tos, 0x60);
    EXPECT(id->tos_set && id->afonly);
}

TEST(a_request_with_an_error_is_refused)
{
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->listening());
    EXPECT_EQ(bench->driver.raise(listener, IW_CM_EVENT_CONNECT_REQUEST, -ECONNRESET), -EINVAL);
    EXPECT(bench->consumer.has_handled(0));
}

TEST(a_rejection_carries_its_data)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->requested());
    const auto data = longest_private_data();
    bench->driver.result = -ECONNRESET;
    EXPECT_EQ(iw_cm_reject(id, data.data(), data.size()), -ECONNRESET);
    EXPECT_EQ(bytes_at(bench->driver.rejection.data(), bench->driver.rejection_size), data);
}

TEST(a_wrong_qp_number_changes_nothing)
{
    auto bench = MUST(Bench::make());
    const OwnedId passive(bench->requested());
    const OwnedId active(bench->idle());
    EXPECT_EQ(accept(passive, 1), -EINVAL);
    EXPECT_EQ(connect(active, 1), -EINVAL);
    EXPECT_EQ(iw_cm_reject(passive, nullptr, 0), 0);
    EXPECT_EQ(iw_cm_listen(active, 1), 0);
}

TEST(an_unregistered_device_takes_no_connection)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->idle());
    EXPECT(refcount_dec_and_test(&bench->driver.device.refcount));
    EXPECT_EQ(connect(id), -ENODEV);
    refcount_init(&bench->driver.device.refcount);
}

TEST(a_failed_connect_withdraws_its_event)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->idle());
    bench->driver.result = -EHOSTUNREACH;
    bench->driver.raises = IW_CM_EVENT_CONNECT_REPLY;
    EXPECT_EQ(connect(id), -EHOSTUNREACH);
    EXPECT_EQ(bench->driver.qp_holds.load(), 0);
    EXPECT(bench->consumer.has_handled(0));
}

TEST(a_failed_accept_is_not_rejected_as_well)
{
    auto bench = MUST(Bench::make());
    OwnedId id(bench->requested());
    bench->driver.result = -ECONNRESET;
    bench->driver.raises = IW_CM_EVENT_ESTABLISHED;
    EXPECT_EQ(accept(id), -ECONNRESET);
    EXPECT(bench->consumer.has_handled(1));
    id.destroy();
    EXPECT_EQ(bench->driver.rejects.load(), 0);
}

TEST(a_failed_listen_rejects_what_it_let_in)
{
    auto bench = MUST(Bench::make());
    OwnedId id(bench->idle());
    bench->driver.result = -EADDRINUSE;
    bench->driver.raises = IW_CM_EVENT_CONNECT_REQUEST;
    EXPECT_EQ(iw_cm_listen(id, 1), -EADDRINUSE);
    EXPECT(bench->consumer.has_handled(0));
    id.destroy();
    EXPECT_EQ(bench->driver.rejects.load(), 1);
    EXPECT_EQ(bench->driver.stopped_listens.load(), 0);
}

TEST(an_abrupt_disconnect_fails_the_qp)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->established());
    EXPECT_EQ(iw_cm_disconnect(id, 1), 0);
    EXPECT_EQ(bench->driver.abrupt_closes.load(), 1);
    bench->driver.raise(id, IW_CM_EVENT_CLOSE);
    EXPECT(bench->consumer.has_handled(2));
    EXPECT_EQ(bench->driver.qp_holds.load(), 0);
}

TEST(a_disconnect_during_the_handshake_follows_it)
{
    auto bench = MUST(Bench::make());
    const OwnedId id(bench->connecting());
    EXPECT_EQ(iw_cm_disconnect(id, 0), 0);
    bench->driver.raise(id, IW_CM_EVENT_CONNECT_REPLY);
    EXPECT(bench->consumer.has_handled(1));
    EXPECT_EQ(bench->driver.graceful_closes.load(), 1);
}

TEST(a_handler_may_accept_and_disconnect)
{
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->listening());
    bench->driver.raises = IW_CM_EVENT_ESTABLISHED;
    bench->consumer.reaction = [](iw_cm_id* id, const iw_cm_event& event) {
        return event.event == IW_CM_EVENT_CONNECT_REQUEST ? accept(id) : iw_cm_disconnect(id, 0);
    };
    bench->driver.request(listener);
    ASSERT(bench->consumer.has_handled(2));
    const OwnedId id(bench->consumer.seen[1].id);
    EXPECT_EQ(bench->consumer.seen[1].event.event, IW_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(bench->driver.graceful_closes.load(), 1);
}

TEST(a_handlers_error_rejects_the_request_and_spares_the_listener)
{
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->listening());
    bench->consumer.reaction = refuse;
    bench->driver.request(listener);
    bench->driver.request(listener);
    EXPECT(bench->consumer.has_handled(2));
    EXPECT_EQ(bench->driver.rejects.load(), 2);
}

TEST(a_handlers_error_destroys_the_connection)
{
    auto bench = MUST(Bench::make());
    iw_cm_id* id = bench->connecting();
    bench->consumer.reaction = refuse;
    bench->driver.raise(id, IW_CM_EVENT_CONNECT_REPLY);
    EXPECT(bench->consumer.has_handled(1));
    EXPECT_EQ(bench->driver.abrupt_closes.load(), 1);
    bench->driver.raise(id, IW_CM_EVENT_CLOSE);
    EXPECT(bench->consumer.has_handled(1));
}

TEST(the_backlog_limits_requests_that_wait)
{
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->listening(3));
    EXPECT_EQ(bench->driver.backlog, 3);
    bench->consumer.reaction = refuse;
    bench->consumer.paused.store(true);
    bench->driver.request(listener, 1);
    EXPECT(bench->consumer.is_stuck());
    for (u16 tag = 2; tag <= 4; ++tag)
        EXPECT_EQ(bench->driver.request(listener, tag), 0);
    EXPECT_EQ(bench->driver.request(listener, 99), -ENOMEM);
    EXPECT_EQ(cmxx_iw_cm_take_overflows(listener), 1);
    EXPECT_EQ(cmxx_iw_cm_take_overflows(listener), 0);
    bench->consumer.paused.store(false);
    ASSERT(bench->consumer.has_handled(4));

    EXPECT_EQ(bench->driver.request(listener, 5), 0);
    ASSERT(bench->consumer.has_handled(5));
    for (size_t i = 0; i < 5; ++i)
        EXPECT_EQ(bench->consumer.seen[i].event.provider_data, i + 1);
}

TEST(a_backlog_is_the_default_unless_positive)
{
    for (const int backlog : {0, -1, 1 << 30}) {
        auto bench = MUST(Bench::make());
        const OwnedId listener(bench->listening(backlog));
        EXPECT_EQ(bench->driver.backlog, backlog > 0 ? backlog : 256);
    }
}

TEST(rejections_have_names)
{
    EXPECT_EQ(iwcm_reject_msg(-ECONNREFUSED), "refused by remote application");
    EXPECT_EQ(iwcm_reject_msg(-ECONNRESET), "reset by remote host");
    EXPECT_EQ(iwcm_reject_msg(-ETIMEDOUT), "setup timeout");
    EXPECT_EQ(iwcm_reject_msg(ETIMEDOUT), "unrecognized reason");
}

SUITE("iw_cm_connections");

} // namespace cmxx::test
