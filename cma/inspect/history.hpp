// SPDX-License-Identifier: GPL-2.0
/// How far an id has really come, and why it failed.
#pragma once

#include "cma/inspect/party.hpp"
#include "kernel/address.hpp"

namespace cmxx::cma {

struct rdma_id_private;

/// Microseconds.
inline u64 precise_now()
{
    return ktime_get_ns() / 1000;
}

/// What a failure's record needs that the id does not have, or no longer has.
struct Circumstances {
    const Address* local = nullptr;
    const Address* remote = nullptr;
    ib_device* device = nullptr;
    const Party* other = nullptr;
    /// Only then may the transport be asked how often it has sent.
    bool holds_handler = false;
};

/// The place that knows why something fails blames a cause. If none does, the failure is recorded
/// by its errno or its event when the consumer hears of it. Either way it is recorded once,
/// unless a call and an event of one id fail at the same moment.
class History {
public:
    using Cause = abi::Cause;
    using Phase = abi::Phase;

    // The consumer's calls.

    void begin(abi::Call call)
    {
        call_ = call;
        is_explained_ = false;
    }

    [[gnu::cold]] void on_failed_call(int status);
    void on_listen() { began_ = precise_now(); }
    void on_connect();
    void on_accepted();
    void on_refusal(int status);
    void on_disconnect() { phase_.replace(Phase::established, Phase::disconnecting); }
    /// Of a handshake. A stray call does nothing to a connection that is past that.
    void on_failure();
    /// The caller holds the handler mutex, for these three.
    void on_destroy();
    void on_acknowledged() { phase_.replace(Phase::requesting, Phase::awaiting_decision); }
    void on_event(const rdma_cm_event& event);

    /// Records a failure that the consumer is about to hear of, and passes the result on.
    template <class T>
    Result<T> blame(Result<T> result, Cause cause, const Circumstances& circumstances = {})
    {
        if (!result) [[unlikely]]
            blame(result.status(), cause, circumstances);
        return result;
    }

    [[gnu::cold]] void blame(int status, Cause cause, const Circumstances& circumstances = {});
    /// The failure has been recorded for another id.
    void excuse() { is_explained_ = true; }

    Phase phase() const;
    bool is_passive() const;
    u64 age() const { return precise_now() - began_; }

private:
    rdma_id_private& id() const;
    void move_to(Phase phase);
    void on_accepted_by_peer();
    [[gnu::cold]] void on_bad_news(const rdma_cm_event& event);
    [[gnu::cold]] void record(int status, Cause cause, const Circumstances& circumstances = {});

    /// Aligned to fit the hole after the id's reference count.
    using Time [[gnu::aligned(4)]] = u64;
    Time began_ = precise_now();
    /// Idle until there is a request. The id's state says the rest.
    Atomic<Phase> phase_;
    abi::Call call_ = abi::Call::none;
    bool is_explained_ = false;
};

} // namespace cmxx::cma
