// SPDX-License-Identifier: GPL-2.0
/// Completion queues, shared receive queues, and the states of a queue pair.
#include "tests/verbs/fixture.hpp"

namespace cmxx::verbs {
namespace {

class Channel {
public:
    explicit Channel(Device& device)
        : handle_(check(ibv_create_comp_channel(device.context()), "create a channel"))
    {
    }

    ibv_comp_channel* handle() const { return handle_.get(); }
    void expect_quiet() const { expect(!is_readable(handle_->fd), "no notification"); }

    void expect_notification(const QueuePair& qp) const
    {
        await("a notification", [this] { return is_readable(handle_->fd); });
        ibv_cq* queue = nullptr;
        void* context = nullptr;
        check(ibv_get_cq_event(handle(), &queue, &context), "read a notification");
        ibv_ack_cq_events(queue, 1);
        expect(queue == qp.receive_cq(), "the notification to name its CQ");
    }

private:
    Owned<ibv_comp_channel, ibv_destroy_comp_channel> handle_;
};

void arm(const QueuePair& qp, bool solicited_only)
{
    succeed(ibv_req_notify_cq(qp.receive_cq(), solicited_only), "arm a CQ");
}

void one_notification_for_each_arming(Device& device)
{
    const Channel channel(device);
    Pair pair(device, {}, {.channel = channel.handle()});
    // More rounds than the doorbell has sequence numbers.
    for (int round = 0; round < 6; ++round) {
        pair.exchange(10);
        arm(pair.far, false);
        channel.expect_quiet();
        pair.exchange(20);
        channel.expect_notification(pair.far);
    }
}

template <ibv_qp_type type> void solicited_events(Device& device)
{
    const Channel channel(device);
    Pair pair(device, {type}, {.type = type, .channel = channel.handle()});
    arm(pair.far, true);
    pair.exchange(10);
    pair.exchange(2000);
    channel.expect_quiet();
    pair.exchange(2000, IBV_SEND_SOLICITED);
    channel.expect_notification(pair.far);

    // An error counts as solicited.
    arm(pair.far, true);
    pair.far.post_receive({pair.target});
    pair.far.move_to(IBV_QPS_ERR);
    channel.expect_notification(pair.far);
    pair.far.receive_failed(IBV_WC_WR_FLUSH_ERR);
}

void unsignalled_requests(Device& device)
{
    Pair pair(device);
    for (uint32_t i = 0; i < 8; ++i) {
        Work work = write_of(pair.source.part(i * 100, 100), pair.target.from(i * 100));
        work.signalled = i % 4 == 3;
        pair.near.post(work);
    }
    pair.near.sent();
    pair.near.sent();
    pair.near.expect_no_completion();
    pair.target.expect_only(pair.source.first(800));
}

void post_messages(Pair& pair, uint32_t count)
{
    pair.source.first(count * 64).fill();
    for (uint32_t i = 0; i < count; ++i) {
        pair.far.post_receive({pair.target.part(i * 64, 64)});
        pair.near.post(send_of(pair.source.part(i * 64, 64)));
    }
    for (uint32_t i = 0; i < count; ++i)
        pair.near.sent();
}

void take_messages(Pair& pair, uint32_t count)
{
    for (uint32_t i = 0; i < count; ++i)
        pair.far.received(64);
    pair.target.first(count * 64).expect_copy_of(pair.source.first(count * 64));
    pair.far.expect_no_completion();
}

void rings_wrap_around(Device& device)
{
    Pair pair(device, {.depth = 4, .completions = 3});
    for (int round = 0; round < 100; ++round) {
        post_messages(pair, 3);
        take_messages(pair, 3);
    }
}

void resizing_keeps_completions(Device& device)
{
    Pair pair(device, {}, {.completions = 7});
    for (const int entries : {200, 7, 31, 15}) {
        post_messages(pair, 5);
        succeed(ibv_resize_cq(pair.far.receive_cq(), entries), "resize a CQ");
        expect(pair.far.receive_cq()->cqe >= entries, "room for what was asked");
        take_messages(pair, 5);

        const uint32_t many = std::min(entries, 30);
        post_messages(pair, many);
        take_messages(pair, many);
    }
}

template <ibv_qp_type type> void shared_receives(Device& device)
{
    SharedQueue shared(device, 4);
    Pair one(device, {type}, {.type = type, .shared = &shared});
    Pair other(device, {type}, {.type = type, .shared = &shared});
    for (uint32_t round = 0; round < 10; ++round) {
        one.exchange(1500 + round);
        other.exchange(round);
    }
}

void shared_queue_limit(Device& device)
{
    SharedQueue shared(device, 8);
    Pair pair(device, {}, {.shared = &shared});
    const auto limit = [&] {
        ibv_srq_attr now{};
        succeed(ibv_query_srq(shared.handle.get(), &now), "query an SRQ");
        return now.srq_limit;
    };
    const auto consume = [&] {
        pair.near.run(send_of(pair.source.first(10)));
        pair.expect_arrival(pair.source.first(10));
    };

    for (int i = 0; i < 5; ++i)
        shared.post({pair.target.first(4), pair.target.from(4)});
    ibv_srq_attr wanted{.srq_limit = 3};
    succeed(ibv_modify_srq(shared.handle.get(), &wanted, IBV_SRQ_LIMIT), "arm an SRQ");
    consume();
    consume();
    expect_equal(limit(), 3, "the limit, with as many receives left");
    consume();
    device.expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, shared.handle.get());
    expect_equal(limit(), 0, "the limit after its event");
}

void last_wqe_event(Device& device)
{
    SharedQueue shared(device, 8);
    Pair breaks(device, {}, {.shared = &shared});
    Pair lasts(device, {}, {.shared = &shared});
    shared.post({lasts.target});
    breaks.far.move_to(IBV_QPS_ERR);
    breaks.far.expect_event(IBV_EVENT_QP_LAST_WQE_REACHED);

    // Shared receives are not flushed.
    breaks.far.expect_no_completion();
    lasts.near.run(send_of(lasts.source));
    lasts.expect_arrival(lasts.source);
}

void query_returns_what_was_set(Device& device)
{
    const Shape shape{.port = 2,
                      .mtu = IBV_MTU_512,
                      .rights = IBV_ACCESS_REMOTE_READ,
                      .retries = 5,
                      .rnr_retries = 3,
                      .reads = 4};
    Pair pair(device, shape, {.mtu = IBV_MTU_512});
    pair.exchange(5 * 512);

    const ibv_qp_attr now = pair.near.query();
    expect_equal(now.qp_state, IBV_QPS_RTS, "the state");
    expect_equal(now.port_num, shape.port, "the port");
    expect_equal(now.path_mtu, shape.mtu, "the MTU");
    expect_equal(now.qp_access_flags, shape.rights, "the rights");
    expect_equal(now.retry_cnt, shape.retries, "the retry count");
    expect_equal(now.rnr_retry, shape.rnr_retries, "the RNR retry count");
    expect_equal(now.max_rd_atomic, shape.reads, "the reads that it may start");
    expect_equal(now.max_dest_rd_atomic, shape.reads, "the reads that it serves");
    expect_equal(now.dest_qp_num, pair.far.number(), "the peer");
    expect_equal(now.ah_attr.dlid, device.port(1).lid, "the peer's LID");
    expect_equal(now.sq_psn, (pair.near.first_psn() + 5) & 0xffffff, "the PSN after five packets");
    expect_equal(pair.far.query().rq_psn, now.sq_psn, "the PSN that the peer expects");
    expect_equal(Pair(device, {IBV_QPT_UD}).near.query().qkey, usual_q_key, "the Q_Key");
}

void first_packet_establishes(Device& device)
{
    Pair pair(device, {}, {.state = IBV_QPS_RTR});
    pair.exchange(10);
    pair.far.expect_event(IBV_EVENT_COMM_EST);
}

/// Returns once the card has tried it. With no receive posted, it goes on trying.
void begin_early_send(Pair& pair, const Slice& message)
{
    pair.near.post(send_of(message));
    await("the send to begin", [&] { return pair.near.query().sq_psn != pair.near.first_psn(); });
    pair.far.run({IBV_WR_RDMA_WRITE});
    pair.near.expect_no_completion();
}

void send_queue_drains(Device& device)
{
    Pair pair(device);
    const Slice message = pair.source.first(100);
    begin_early_send(pair, message);
    pair.near.move_to(IBV_QPS_SQD, {.en_sqd_async_notify = 1}, IBV_QP_EN_SQD_ASYNC_NOTIFY);
    expect(pair.near.query().sq_draining, "the queue to be draining");
    pair.far.post_receive({pair.target});
    pair.near.expect_event(IBV_EVENT_SQ_DRAINED);
    pair.near.sent();
    pair.expect_arrival(message);

    pair.near.post(write_of(message, pair.target));
    pair.far.run({IBV_WR_RDMA_WRITE});
    const ibv_qp_attr drained = pair.near.query();
    expect(drained.qp_state == IBV_QPS_SQD && !drained.sq_draining, "the queue to be drained");
    pair.target.expect_blank();
    pair.near.move_to(IBV_QPS_RTS);
    pair.near.sent();
    pair.target.expect_only(message);
}

void error_flushes_both_queues(Device& device)
{
    Pair pair(device);
    const auto post = [&] {
        pair.near.post(send_of(pair.source.first(10)));
        pair.near.post_receive({pair.target});
    };
    const auto expect_flush = [&] {
        pair.near.sent(IBV_WC_WR_FLUSH_ERR);
        pair.near.receive_failed(IBV_WC_WR_FLUSH_ERR);
    };

    for (int i = 0; i < 3; ++i)
        post();
    pair.near.move_to(IBV_QPS_ERR);
    for (int i = 0; i < 3; ++i)
        expect_flush();
    post();
    expect_flush();
    pair.near.expect_no_completion();
}

void reset_and_reuse(Device& device)
{
    Pair pair(device);
    pair.exchange(3000);
    for (QueuePair* qp : {&pair.near, &pair.far}) {
        qp->move_to(IBV_QPS_RESET);
        qp->expect_state(IBV_QPS_RESET);
    }
    pair.near.connect(pair.far);
    pair.far.connect(pair.near);
    pair.exchange(4000);
}

void send_waits_for_a_receive(Device& device)
{
    Pair pair(device);
    const Slice message = pair.source.first(3000);
    begin_early_send(pair, message);
    pair.far.post_receive({pair.target});
    pair.near.sent();
    pair.expect_arrival(message);
}

constexpr Case cases[] = {
    {"completions", "one_notification_for_each_arming", one_notification_for_each_arming},
    {"completions", "rc_solicited_events", solicited_events<IBV_QPT_RC>},
    {"completions", "ud_solicited_events", solicited_events<IBV_QPT_UD>},
    {"completions", "unsignalled_requests", unsignalled_requests},
    {"completions", "rings_wrap_around", rings_wrap_around},
    {"completions", "resizing_keeps_completions", resizing_keeps_completions},
    {"shared", "rc_shared_receives", shared_receives<IBV_QPT_RC>},
    {"shared", "ud_shared_receives", shared_receives<IBV_QPT_UD>},
    {"shared", "shared_queue_limit", shared_queue_limit},
    {"shared", "last_wqe_event", last_wqe_event},
    {"states", "query_returns_what_was_set", query_returns_what_was_set},
    {"states", "first_packet_establishes", first_packet_establishes},
    {"states", "send_queue_drains", send_queue_drains},
    {"states", "error_flushes_both_queues", error_flushes_both_queues},
    {"states", "reset_and_reuse", reset_and_reuse},
    {"states", "send_waits_for_a_receive", send_waits_for_a_receive},
};

} // namespace

std::span<const Case> queue_cases()
{
    return cases;
}

} // namespace cmxx::verbs
