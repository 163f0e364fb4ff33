// SPDX-License-Identifier: GPL-2.0
/// When to send, and when to send again.
///
/// An Exchange is one message that waits for an answer. A Pacer is what all exchanges with one
/// peer share: a window, a round-trip estimate, and a budget for early retries.
#pragma once

#include "base/list.hpp"
#include "mad/proto/time.hpp"

namespace cmxx::proto {

class Pacer;

/// What the two sides agreed on. An exchange is given up `(retries + 1) x timeout` after its first
/// send, and is never sent more than `retries + 1` times.
struct Patience {
    Micros timeout = 0;
    u8 retries = 0;
};

class Exchange {
public:
    enum class Kind : u8 {
        /// Waits for room in the window.
        request,
        /// The same, for a request that a peer may take twice if a retry crosses its answer.
        unrepeatable_request,
        /// Goes at once: the peer's own window has paced it.
        reply,
    };

    enum class Due : u8 { nothing, resend, give_up };

    bool active() const { return phase_ != Phase::idle; }
    bool sent() const { return phase_ == Phase::sent; }
    /// It still says so once the exchange has ended.
    u8 count_sends() const { return launched_ ? retries_used_ + 1 : 0; }

    /// When poll() next has something to do.
    Micros deadline() const;

    /// Returns whether to send now. If not, the pacer hands the exchange back when its turn comes.
    bool start(Kind kind, Patience patience, Pacer& pacer, Micros now);
    /// After the pacer has handed it back. Returns whether to send.
    bool launch(Pacer& pacer, Micros now);
    Due poll(Pacer& pacer, Micros now);

    /// The peer has the message and asks for `service_time` to answer it.
    void extend(Micros service_time, Pacer& pacer, Micros now);
    void finish(Pacer& pacer, Micros now);
    void cancel(Pacer& pacer);

private:
    friend class Pacer;
    enum class Phase : u8 { idle, waiting, admitted, sent };

    bool is_early(Micros now) const { return now < first_sent_ + patience_.timeout; }
    void schedule(Pacer& pacer, Micros now);
    void leave_window(Pacer& pacer);
    void poll_window(Pacer& pacer, Micros now);
    bool postpone_early_retry(Pacer& pacer, Micros now);

    ListHook waiting_;
    Patience patience_;
    Micros first_sent_ = 0;
    Micros retry_at_ = 0;
    Micros give_up_at_ = 0;
    /// How long after the first send the place in the window is given back; zero if it has been.
    u32 hold_ = 0;
    u32 backoff_ = 0;
    /// The latest send's place among all sends to this peer.
    u32 sequence_ = 0;
    u8 retries_used_ = 0;
    Kind kind_ = Kind::request;
    Phase phase_ = Phase::idle;
    bool launched_ : 1 = false;
    bool acknowledged_ : 1 = false;
    bool extended_ : 1 = false;
};

class Pacer {
public:
    /// The largest is a quarter of Linux's receive queue, since each request brings an RTU.
    static constexpr u32 least_window = 8;
    static constexpr u32 largest_window = 128;
    /// How long a silent peer may hold up the window. Its program may be waiting for the rest.
    static constexpr Micros longest_hold = 24 * millisecond;

    static constexpr Micros least_retry = 20 * millisecond;
    static constexpr Micros first_retry = 100 * millisecond;
    static constexpr Micros longest_retry = second;
    /// Linux takes a SIDR_REQ that it has just answered for a new one.
    static constexpr Micros least_unrepeatable_retry = 250 * millisecond;

    /// Each answer earns one early retry, and time earns a few.
    static constexpr u32 most_probes = 128;
    static constexpr Micros probe_interval = 10 * millisecond;

    explicit Pacer(u32 seed) : random_(seed | 1) {}

    bool can_admit() const { return !queue_.empty() && in_flight_ < window_; }
    /// The next waiting exchange, if there is room for it. Its owner must launch() it.
    Exchange* admit();

    bool is_idle() const { return queue_.empty() && in_flight_ == 0; }
    u32 window() const { return window_; }
    Micros retry_interval() const { return retry_interval_; }

private:
    friend class Exchange;

    bool is_overtaken(u32 sequence) const
    {
        return static_cast<s32>(newest_answered_ - sequence) > 0;
    }

    /// Whether the peer is visibly working through messages that went before this one.
    bool is_catching_up(u32 sequence, Micros within, Micros now) const
    {
        return !is_overtaken(sequence) && last_answer_ && now < last_answer_ + within;
    }

    void note_progress(u32 sequence, Micros now);
    void note_answer();
    void note_round_trip(Micros sample);
    void note_loss(u32 sequence);
    bool spend_probe(Micros now);
    Micros jitter(Micros interval);

    List<Exchange, &Exchange::waiting_> queue_;
    u32 in_flight_ = 0;
    u32 window_ = largest_window;
    u32 answers_ = 0;

    u32 next_sequence_ = 1;
    u32 newest_answered_ = 0;
    /// Losses of messages before this one have already shrunk the window.
    u32 recovery_sequence_ = 0;
    Micros last_answer_ = 0;

    bool measured_ = false;
    s64 round_trip_ = 0;
    s64 deviation_ = 0;
    Micros retry_interval_ = first_retry;

    u32 probes_ = most_probes;
    Micros probes_earned_at_ = 0;
    u32 random_;
};

} // namespace cmxx::proto
