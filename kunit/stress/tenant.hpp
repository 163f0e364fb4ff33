// SPDX-License-Identifier: GPL-2.0
/// One id of a consumer that keeps rdma_cm's rules, and otherwise does as the dice say.
#pragma once

#include <optional>

#include "kernel/address.hpp"
#include "kernel/lock.hpp"

namespace cmxx::stress {

/// Threads share it, so the seed fixes the throws but not who gets which.
class Dice {
public:
    explicit Dice(u32 seed) : state_(u64{seed} << 32) {}

    u32 any()
    {
        constexpr u64 odd = 0x9e3779b97f4a7c15;
        const u64 next = state_.add(odd);
        return (next ^ next >> 29) * odd >> 32;
    }

    u32 below(size_t limit) { return any() % limit; }
    bool percent(u32 chance) { return below(100) < chance; }

private:
    Atomic<u64> state_;
};

struct Counts {
    void report() const;

    using ByEvent = std::array<Atomic<u32>, RDMA_CM_EVENT_TIMEWAIT_EXIT + 1>;
    ByEvent heard;
    /// The handler returned an error.
    ByEvent refused;
    Atomic<u32> requests_of_programs;
    Atomic<u32> established_with_qp;
    Atomic<u32> destroyed_during_handler;
};

/// What outlives an id when its handler has it destroyed.
class Verbs {
public:
    Result<> create(rdma_cm_id& id);
    void destroy_qp_of(rdma_cm_id& id);
    void destroy();

private:
    ib_device* device_ = nullptr;
    ib_pd* domain_ = nullptr;
    ib_cq* completions_ = nullptr;
    ib_qp* qp_ = nullptr;
};

struct House;

/// Only whoever has claimed a tenant may give it an id, end that id, or call it from a thread.
class Tenant : Pinned {
public:
    [[nodiscard]] bool claim() { return !claimed_.exchange(true); }
    void release() { claimed_.store(false); }

    /// It has something that a thread must destroy soon: a device may be waiting.
    bool is_doomed() const { return doomed_.load(); }

    // The rest need the claim.

    bool is_vacant() const { return !id_.load() && !is_doomed(); }
    void start(House& house);
    void disturb();
    void vacate();

private:
    static int on_event(rdma_cm_id* id, rdma_cm_event* event);

    Dice& dice() const;
    void move_in(House& house, rdma_cm_id& id);
    Result<> begin(rdma_cm_id& id);
    Result<> listen(rdma_cm_id& id, Address& local);
    Result<> join(rdma_cm_id& id, Address& local);
    int hear_request(rdma_cm_id& id, const rdma_cm_event& event);
    int hear(rdma_cm_id& id, rdma_cm_event_type kind);
    bool goes_on(rdma_cm_id& id, rdma_cm_event_type kind);
    Result<> answer(rdma_cm_id& id, rdma_cm_event_type kind);
    Result<> shake_hands(rdma_cm_id& id, int (*call)(rdma_cm_id*, rdma_conn_param*));

    House* house_ = nullptr;
    Atomic<bool> claimed_;
    Atomic<bool> doomed_;
    Atomic<bool> in_handler_;
    Atomic<rdma_cm_id*> id_;

    /// Orders calls on the id, and guards what follows.
    Mutex calling_{lock_class<"cm_stress.calling">};
    bool leaving_ = false;
    std::optional<rdma_cm_event_type> unanswered_;
    Verbs verbs_;
};

struct House {
    explicit House(u32 seed) : dice(seed) {}

    /// Claimed, or null.
    Tenant* find_vacant();

    Dice dice;
    Counts counts;
    std::array<Tenant, 48> tenants;
};

} // namespace cmxx::stress
