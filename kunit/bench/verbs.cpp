// SPDX-License-Identifier: GPL-2.0
/// A QP on the first device talks to itself, and every answer is checked. Any driver will do.
#include "kernel/memory.hpp"
#include "kernel/registration.hpp"
#include "kernel/work.hpp"

extern "C" int verbs_bench_run(unsigned work, unsigned rounds, unsigned batch);

namespace cmxx::bench {
namespace {

enum class Work : unsigned { lives, sends, shared, datagrams, atomics };

constexpr unsigned most_at_once = 32;
constexpr u32 port = 1;
constexpr u32 q_key = 0x1234;
constexpr u64 patience_us = 20'000'000;

struct Buffers {
    struct Arrival {
        u8 grh[sizeof(ib_grh)];
        u64 value;
    };

    u64 sent[most_at_once];
    Arrival received[most_at_once];
    u64 counter;
};

class Run : Pinned {
public:
    Run(ib_device& device, Work work, unsigned batch) : device_(device), work_(work), batch_(batch)
    {
    }

    ~Run()
    {
        for (ib_qp* qp : alive_) {
            if (qp)
                ib_destroy_qp(qp);
        }
        if (srq_)
            ib_destroy_srq_user(srq_, nullptr);
        if (handle_)
            rdma_destroy_ah_user(handle_, 0, nullptr);
        if (region_)
            device_.ops.dereg_mr(region_, nullptr);
        if (cq_)
            ib_destroy_cq_user(cq_, nullptr);
        if (pd_)
            ib_dealloc_pd_user(pd_, nullptr);
        if (buffers_)
            dma_free_coherent(device_.dma_device, sizeof(Buffers), buffers_, bus_address_);
    }

    Result<> open()
    {
        ib_port_attr attributes{};
        TRY(check(ib_query_port(&device_, port, &attributes)));
        self_.type = RDMA_AH_ATTR_TYPE_IB;
        self_.port_num = port;
        self_.ib.dlid = attributes.lid;

        buffers_ = static_cast<Buffers*>(
            dma_alloc_coherent(device_.dma_device, sizeof(Buffers), &bus_address_, GFP_KERNEL));
        TRY(require(buffers_, ENOMEM));
        pd_ = TRY(check(__ib_alloc_pd(&device_, 0, "verbs_bench")));
        const ib_cq_init_attr size{.cqe = 2 * most_at_once};
        cq_ = TRY(check(__ib_create_cq(&device_, nullptr, nullptr, nullptr, &size, "verbs_bench")));

        if (work_ == Work::shared) {
            ib_srq_init_attr wanted{.attr = {.max_wr = most_at_once, .max_sge = 1}};
            srq_ = TRY(check(ib_create_srq_user(pd_, &wanted, nullptr, nullptr)));
        } else if (work_ == Work::datagrams) {
            handle_ = TRY(check(rdma_create_ah(pd_, &self_, 0)));
        } else if (work_ == Work::atomics) {
            region_ = TRY(check(
                device_.ops.get_dma_mr(pd_, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_ATOMIC)));
            region_->device = &device_;
        }
        for (unsigned i = 0; i < batch_; ++i)
            prepare(i);
        for (ib_qp*& qp : std::span(alive_).first(work_ == Work::lives ? batch_ : 1))
            TRY(connect(qp));
        return {};
    }

    /// Lives end with a message, to show that the last QP works.
    Result<> repeat(unsigned rounds)
    {
        for (unsigned round = 0; round < rounds; ++round)
            TRY(work_ == Work::lives     ? renew(alive_[round % batch_])
                : work_ == Work::atomics ? count()
                                         : exchange());
        return work_ == Work::lives ? exchange() : Result<>{};
    }

private:
    union Send {
        ib_send_wr plain;
        ib_ud_wr datagram;
        ib_atomic_wr atomic;
    };

    struct Slot {
        Send send;
        ib_recv_wr receive;
        ib_sge source;
        ib_sge target;
    };

    u64 bus_address(const void* inside) const
    {
        return bus_address_ + (static_cast<const u8*>(inside) - reinterpret_cast<u8*>(buffers_));
    }

    void prepare(unsigned i)
    {
        Slot& slot = slots_[i];
        Slot* next = i + 1 < batch_ ? &slots_[i + 1] : nullptr;
        const u32 grh = handle_ ? sizeof(ib_grh) : 0;
        slot.source = {bus_address(&buffers_->sent[i]), sizeof(u64), pd_->local_dma_lkey};
        slot.target = {bus_address(&buffers_->received[i].value) - grh, grh + u32{sizeof(u64)},
                       pd_->local_dma_lkey};

        slot.receive.next = next ? &next->receive : nullptr;
        slot.receive.wr_id = i;
        slot.receive.sg_list = &slot.target;
        slot.receive.num_sge = 1;

        ib_send_wr& send = slot.send.plain;
        send.next = next ? &next->send.plain : nullptr;
        send.wr_id = i;
        send.sg_list = &slot.source;
        send.num_sge = 1;
        send.opcode = IB_WR_SEND;
        send.send_flags = IB_SEND_SIGNALED;
        if (region_) {
            slot.send.atomic.remote_addr = bus_address(&buffers_->counter);
            slot.send.atomic.rkey = region_->rkey;
        }
    }

    Result<> connect(ib_qp*& place)
    {
        ib_qp_init_attr wanted{.send_cq = cq_, .recv_cq = cq_, .srq = srq_};
        wanted.cap = {most_at_once, srq_ ? 0 : most_at_once, 1, !srq_};
        wanted.sq_sig_type = IB_SIGNAL_REQ_WR;
        wanted.qp_type = handle_ ? IB_QPT_UD : IB_QPT_RC;
        place = qp_ = TRY(check(ib_create_qp(pd_, &wanted)));

        ib_qp_attr attributes{.path_mtu = IB_MTU_1024,
                              .qkey = q_key,
                              .dest_qp_num = qp_->qp_num,
                              .qp_access_flags = IB_ACCESS_REMOTE_ATOMIC,
                              .ah_attr = self_,
                              .max_rd_atomic = 4,
                              .max_dest_rd_atomic = 4,
                              .min_rnr_timer = 12,
                              .port_num = port,
                              .timeout = 14,
                              .retry_cnt = 7,
                              .rnr_retry = 7};
        const struct {
            ib_qp_state state;
            int connected;
            int datagram;
        } steps[] = {
            {IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
             IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY},
            {IB_QPS_RTR,
             IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
                 IB_QP_MIN_RNR_TIMER,
             0},
            {IB_QPS_RTS,
             IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
                 IB_QP_MAX_QP_RD_ATOMIC,
             IB_QP_SQ_PSN},
        };
        for (const auto& [state, connected, datagram] : steps) {
            attributes.qp_state = state;
            TRY(check(
                ib_modify_qp(qp_, &attributes, IB_QP_STATE | (handle_ ? datagram : connected))));
        }
        for (Slot& slot : std::span(slots_).first(handle_ ? batch_ : 0)) {
            slot.send.datagram.ah = handle_;
            slot.send.datagram.remote_qpn = qp_->qp_num;
            slot.send.datagram.remote_qkey = q_key;
        }
        return {};
    }

    Result<> renew(ib_qp*& oldest)
    {
        TRY(check(ib_destroy_qp(std::exchange(oldest, nullptr))));
        return connect(oldest);
    }

    /// Each of the two queues completes in order. A flush gives ECONNABORTED.
    Result<> collect(unsigned count)
    {
        std::array<u64, 2> next{};
        for (u64 deadline = 0; count;) {
            const int found = ib_poll_cq(cq_, static_cast<int>(count), completions_.data());
            TRY(check(min(found, 0)));
            for (const ib_wc& done : std::span(completions_).first(found)) {
                TRY(require(done.status == IB_WC_SUCCESS, ECONNABORTED));
                TRY(require(done.qp == qp_ && done.wr_id == next[done.opcode == IB_WC_RECV]++,
                            EIO));
            }
            count -= found;
            if (!found) {
                deadline = deadline ? deadline : coarse_now() + patience_us;
                TRY(require(coarse_now() < deadline, ETIMEDOUT));
                cond_resched();
            }
        }
        return {};
    }

    Result<> exchange()
    {
        for (u64& value : std::span(buffers_->sent).first(batch_))
            value = ++sequence_;
        TRY(check(srq_ ? ib_post_srq_recv(srq_, &slots_[0].receive, nullptr)
                       : ib_post_recv(qp_, &slots_[0].receive, nullptr)));
        TRY(check(ib_post_send(qp_, &slots_[0].send.plain, nullptr)));
        TRY(collect(2 * batch_));
        for (unsigned i = 0; i < batch_; ++i)
            TRY(require(buffers_->received[i].value == buffers_->sent[i], EIO));
        return {};
    }

    /// Raises the counter by one for each request, by adding and by swapping in turn.
    Result<> count()
    {
        for (unsigned i = 0; i < batch_; ++i) {
            ib_atomic_wr& request = slots_[i].send.atomic;
            const u64 before = sequence_ + i;
            request.wr.opcode = before % 2 ? IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD;
            request.compare_add = before % 2 ? before : 1;
            request.swap = before + 1;
        }
        TRY(check(ib_post_send(qp_, &slots_[0].send.plain, nullptr)));
        TRY(collect(batch_));
        for (const u64 earlier : std::span(buffers_->sent).first(batch_))
            TRY(require(earlier == sequence_++, EIO));
        return require(buffers_->counter == sequence_, EIO);
    }

    ib_device& device_;
    const Work work_;
    const unsigned batch_;
    rdma_ah_attr self_{};
    Buffers* buffers_ = nullptr;
    u64 bus_address_ = 0;
    ib_pd* pd_ = nullptr;
    ib_cq* cq_ = nullptr;
    ib_srq* srq_ = nullptr;
    ib_ah* handle_ = nullptr;
    ib_mr* region_ = nullptr;
    std::array<ib_qp*, most_at_once> alive_{};
    ib_qp* qp_ = nullptr; ///< the newest
    u64 sequence_ = 0;
    std::array<Slot, most_at_once> slots_{};
    std::array<ib_wc, size_t{2} * most_at_once> completions_{};
};

struct Order {
    Work work;
    unsigned rounds;
    unsigned batch;
    bool taken = false;
    Result<> outcome = Error{ENODEV};
};

constinit Order order{};

Result<> run_on(ib_device& device)
{
    const auto run = TRY(Box<Run>::make(GFP_KERNEL, device, order.work, order.batch));
    TRY(run->open());
    return run->repeat(order.rounds);
}

/// The work is done while ib_core introduces the device, which cannot go meanwhile.
Result<> run(unsigned work, unsigned rounds, unsigned batch)
{
    TRY(require(work <= number(Work::atomics) && batch >= 1 && batch <= most_at_once, EINVAL));
    order = {Work{work}, rounds, batch};
    IbClient client;
    client.entry.name = "verbs_bench";
    client.entry.add = [](ib_device* device) {
        if (!std::exchange(order.taken, true))
            order.outcome = run_on(*device);
        return 0;
    };
    TRY(client.open());
    return order.outcome;
}

} // namespace
} // namespace cmxx::bench

int verbs_bench_run(unsigned work, unsigned rounds, unsigned batch)
{
    return cmxx::bench::run(work, rounds, batch).status();
}
