// SPDX-License-Identifier: GPL-2.0
/// Queues used in ways that the card refuses. Each group is the kind that the model logs.
#include "tests/verbs/fixture.hpp"

#include <endian.h>
#include <infiniband/mlx4dv.h>

#include <atomic>

namespace cmxx::verbs {
namespace {

/// A send queue as the card sees it, on its first time round.
class RawSendQueue {
public:
    static constexpr uint32_t software_owns = 1U << 31;

    explicit RawSendQueue(const QueuePair& qp)
    {
        mlx4dv_obj wanted{.qp = {qp.handle(), &view_}};
        succeed(mlx4dv_init_obj(&wanted, MLX4DV_OBJ_QP), "find the send queue");
    }

    /// An unsignalled write, all but its first word.
    void prepare_write(const Slice& data, const Slice& remote) const
    {
        Wqe& wqe = first();
        wqe.control.bf_qpn = htobe32(sizeof wqe / 16);
        wqe.control.srcrb_flags = 0;
        wqe.remote = {htobe64(remote.address), htobe32(remote.rkey)};
        wqe.data = {htobe32(data.length), htobe32(data.lkey), htobe64(data.address)};
    }

    void set_first_word(uint32_t owner_and_opcode) const
    {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        first().control.owner_opcode = htobe32(owner_and_opcode);
    }

    void ring() const { ring_on_page_of(*this); }

    void ring_on_page_of(const RawSendQueue& other) const
    {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        *static_cast<volatile uint32_t*>(other.view_.sdb) = view_.doorbell_qpn;
    }

private:
    struct Wqe {
        mlx4_wqe_ctrl_seg control;
        mlx4_wqe_raddr_seg remote;
        mlx4_wqe_data_seg data;
    };

    Wqe& first() const
    {
        return *reinterpret_cast<Wqe*>(static_cast<uint8_t*>(view_.buf.buf) + view_.sq.offset);
    }

    mlx4dv_qp view_{};
};

/// After a round trip the other way, the card has had its chance to write.
void expect_nothing_written(Pair& pair)
{
    pair.far.run({IBV_WR_RDMA_WRITE});
    pair.target.expect_blank();
}

void expect_write_after_doorbell(const Pair& pair, const RawSendQueue& queue, const Slice& data)
{
    queue.ring();
    await("the write", [&] { return pair.target.first(data.length).equals(data); });
}

template <ibv_qp_state state> void send_in(Device& device)
{
    Pair pair(device, {.state = state}, {});
    pair.near.post(write_of(pair.source, pair.target));
    pair.near.expect_state(state);
    pair.near.expect_no_completion();
    pair.target.expect_blank();
}

void expect_no_answer(Pair& pair)
{
    pair.near.run(write_of(pair.source.first(10), pair.target), IBV_WC_RETRY_EXC_ERR);
    pair.target.expect_blank();
}

void receive_in_init(Device& device)
{
    Pair pair(device, {.retries = 0}, {.state = IBV_QPS_INIT});
    expect_no_answer(pair);
}

void transition_from_the_wrong_state(Device& device)
{
    Pair pair(device, {.state = IBV_QPS_RTR});
    ibv_qp_attr claim{.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_RTS};
    expect_equal(ibv_modify_qp(pair.near.handle(), &claim, IBV_QP_STATE | IBV_QP_CUR_STATE), EINVAL,
                 "the error");
    pair.near.expect_state(IBV_QPS_RTR);
}

void doorbell_before_the_owner_bit(Device& device)
{
    Pair pair(device);
    const RawSendQueue queue(pair.near);
    const Slice data = pair.source.first(100);
    queue.prepare_write(data, pair.target);
    queue.set_first_word(RawSendQueue::software_owns | MLX4_OPCODE_RDMA_WRITE);
    queue.ring();
    expect_nothing_written(pair);
    queue.set_first_word(MLX4_OPCODE_RDMA_WRITE);
    expect_write_after_doorbell(pair, queue, data);
}

void doorbell_of_another_context(Device& device)
{
    Device second(ibv_get_device_name(device.context()->device));
    const QueuePair stranger(second, {});
    Pair pair(device);
    const RawSendQueue queue(pair.near);
    const Slice data = pair.source.first(100);
    queue.prepare_write(data, pair.target);
    queue.set_first_word(MLX4_OPCODE_RDMA_WRITE);
    queue.ring_on_page_of(RawSendQueue(stranger));
    expect_nothing_written(pair);
    expect_write_after_doorbell(pair, queue, data);
}

/// A drained queue holds the request until its first word has been changed.
template <uint32_t first_word> void posted_request_becomes(Device& device)
{
    Pair pair(device);
    pair.near.move_to(IBV_QPS_SQD);
    pair.near.post(write_of(pair.source, pair.target));
    RawSendQueue(pair.near).set_first_word(first_word);
    pair.near.move_to(IBV_QPS_RTS);
    pair.near.sent(IBV_WC_LOC_QP_OP_ERR);
    pair.target.expect_blank();
}

void receive_too_small(Device& device)
{
    Pair pair(device);
    pair.far.post_receive({pair.target.first(99)});
    pair.near.run(send_of(pair.source.first(100)), IBV_WC_REM_INV_REQ_ERR);
    pair.far.receive_failed(IBV_WC_LOC_LEN_ERR);
    pair.target.from(99).expect_blank();
}

/// Only the send queue stops, and it can be started again.
void datagram_over_the_mtu(Device& device)
{
    Pair pair(device, {IBV_QPT_UD});
    pair.expect_local_error(send_of(pair.source.first(page_size + 1)), IBV_WC_LOC_LEN_ERR);
    pair.near.run(send_of(pair.source.first(10)), IBV_WC_WR_FLUSH_ERR);
    pair.near.move_to(IBV_QPS_RTS, {.cur_qp_state = IBV_QPS_SQE}, IBV_QP_CUR_STATE);
    pair.exchange(100);
}

void packet_over_the_path_mtu(Device& device)
{
    Pair pair(device, {}, {.mtu = IBV_MTU_256});
    pair.expect_refusal(write_of(pair.source.first(257), pair.target), IBV_WC_REM_INV_REQ_ERR);
}

void misaligned_atomic(Device& device)
{
    Pair pair(device);
    pair.expect_refusal(fetch_add(pair.source, pair.target.from(4), 1), IBV_WC_REM_INV_REQ_ERR);
}

void read_on_uc(Device& device)
{
    Pair pair(device, {IBV_QPT_UC});
    pair.expect_local_error(read_into(pair.target, pair.source), IBV_WC_LOC_QP_OP_ERR);
}

void completion_queue_overrun(Device& device)
{
    Pair pair(device, {.completions = 3}, {});
    // The ring has one entry more than the library admits to.
    for (int i = 0; i < pair.near.send_cq()->cqe + 2; ++i)
        pair.near.post({IBV_WR_RDMA_WRITE});
    device.expect_event(IBV_EVENT_CQ_ERR, pair.near.send_cq());
    // A QP learns of it with its next completion, if not before.
    pair.near.post({IBV_WR_RDMA_WRITE});
    pair.near.expect_event(IBV_EVENT_QP_FATAL);
    pair.near.expect_state(IBV_QPS_ERR);
}

/// The read, of many packets, is still being answered when the responder refuses the next request.
void expect_refusal_behind_a_read(Pair& pair, const Work& next, ibv_wc_status status)
{
    const Slice data = pair.source.first(100 * 256);
    pair.near.move_to(IBV_QPS_SQD);
    pair.near.post(read_into(pair.target.first(data.length), data));
    pair.near.post(next);
    pair.near.move_to(IBV_QPS_RTS);
    pair.near.sent();
    pair.target.expect_only(data);
    pair.near.sent(status);
}

void bad_write_behind_a_read(Device& device)
{
    Pair pair(device, {.mtu = IBV_MTU_256});
    const Slice remote = pair.target.with_key(pair.target.rkey ^ 1);
    expect_refusal_behind_a_read(pair, write_of(pair.source.first(8), remote),
                                 IBV_WC_REM_ACCESS_ERR);
    pair.far.expect_event(IBV_EVENT_QP_ACCESS_ERR);
}

void more_reads_than_agreed(Device& device)
{
    Pair pair(device, {.mtu = IBV_MTU_256, .reads = 2}, {.mtu = IBV_MTU_256, .reads = 1});
    expect_refusal_behind_a_read(pair, read_into(pair.target, pair.source), IBV_WC_REM_INV_REQ_ERR);
    pair.far.expect_event(IBV_EVENT_QP_REQ_ERR);
}

void peer_at_another_lid(Device& device)
{
    Pair pair(device, {.retries = 0}, {});
    const QueuePair elsewhere(device, {.port = 2});
    pair.far.move_to(IBV_QPS_RESET);
    pair.far.connect(elsewhere);
    expect_no_answer(pair);
}

void datagram_to_another_gid(Device& device)
{
    Pair pair(device, {IBV_QPT_UD});
    ibv_ah_attr route = device.route(1, 1, true);
    route.grh.dgid = device.gid(2);
    pair.near.address_to(route);
    pair.far.post_receive({pair.target});
    pair.near.run(send_of(pair.source.first(10)));
    pair.near.address_to(device.route(1, 1, true));
    pair.near.run(send_of(pair.source.first(20)));
    pair.expect_arrival(pair.source.first(20));
}

void address_handle_of_another_port(Device& device)
{
    Pair pair(device, {IBV_QPT_UD});
    pair.near.address_to(device.route(2, 1));
    pair.far.post_receive({pair.target});
    pair.expect_local_error(send_of(pair.source.first(10)), IBV_WC_LOC_QP_OP_ERR);
}

void peer_is_gone(Device& device)
{
    Pair pair(device, {.retries = 2}, {});
    pair.far.move_to(IBV_QPS_RESET);
    expect_no_answer(pair);
}

void peer_posts_no_receive(Device& device)
{
    Pair pair(device, {.rnr_retries = 3}, {});
    pair.expect_local_error(send_of(pair.source.first(10)), IBV_WC_RNR_RETRY_EXC_ERR);
}

constexpr uint32_t no_such_opcode = 0x07;

constexpr Case cases[] = {
    {"key", "bad_write_behind_a_read", bad_write_behind_a_read},
    {"state", "send_in_reset", send_in<IBV_QPS_RESET>},
    {"state", "send_in_init", send_in<IBV_QPS_INIT>},
    {"state", "send_in_rtr", send_in<IBV_QPS_RTR>},
    {"state", "receive_in_init", receive_in_init},
    {"state", "transition_from_the_wrong_state", transition_from_the_wrong_state},
    {"ownership", "doorbell_before_the_owner_bit", doorbell_before_the_owner_bit},
    {"ownership", "doorbell_of_another_context", doorbell_of_another_context},
    {"ownership", "request_taken_back",
     posted_request_becomes<RawSendQueue::software_owns | MLX4_OPCODE_RDMA_WRITE>},
    {"length", "receive_too_small", receive_too_small},
    {"length", "datagram_over_the_mtu", datagram_over_the_mtu},
    {"length", "packet_over_the_path_mtu", packet_over_the_path_mtu},
    {"format", "unknown_opcode", posted_request_becomes<no_such_opcode>},
    {"format", "misaligned_atomic", misaligned_atomic},
    {"format", "read_on_uc", read_on_uc},
    {"overrun", "completion_queue_overrun", completion_queue_overrun},
    {"overrun", "more_reads_than_agreed", more_reads_than_agreed},
    {"address", "peer_at_another_lid", peer_at_another_lid},
    {"address", "datagram_to_another_gid", datagram_to_another_gid},
    {"address", "address_handle_of_another_port", address_handle_of_another_port},
    {"retries", "peer_is_gone", peer_is_gone},
    {"retries", "peer_posts_no_receive", peer_posts_no_receive},
};

} // namespace

std::span<const Case> misuse_cases()
{
    return cases;
}

} // namespace cmxx::verbs
