// SPDX-License-Identifier: GPL-2.0
#include "mad/proto/pacer.hpp"

namespace cmxx::proto {
namespace {

constexpr u32 answers_per_window_step = 8;
constexpr Micros longest_backoff = 1000 * second;

u32 doubled(u32 backoff)
{
    return static_cast<u32>(min(Micros{backoff} * 2, longest_backoff));
}

} // namespace

Exchange* Pacer::admit()
{
    if (!can_admit())
        return nullptr;
    Exchange* next = queue_.pop_front();
    next->phase_ = Exchange::Phase::admitted;
    next->hold_ = longest_hold;
    ++in_flight_;
    return next;
}

void Pacer::note_progress(u32 sequence, Micros now)
{
    if (!is_overtaken(sequence))
        newest_answered_ = sequence;
    last_answer_ = now;
}

void Pacer::note_answer()
{
    probes_ = min(probes_ + 1, most_probes);
    if (++answers_ % answers_per_window_step == 0)
        window_ = min(window_ + 1, largest_window);
}

/// As in RFC 6298. A sample includes the time that the peer's program took.
void Pacer::note_round_trip(Micros sample)
{
    const auto time = static_cast<s64>(min(sample, longest_retry));
    if (!std::exchange(measured_, true)) {
        round_trip_ = time;
        deviation_ = time / 2;
    }
    const s64 error = time - round_trip_;
    round_trip_ += error / 8;
    deviation_ += (max(error, -error) - deviation_) / 4;
    retry_interval_ =
        min<Micros>(round_trip_ + max<s64>(4 * deviation_, least_retry), longest_retry);
}

void Pacer::note_loss(u32 sequence)
{
    if (static_cast<s32>(sequence - recovery_sequence_) < 0)
        return;
    recovery_sequence_ = next_sequence_;
    window_ = max(window_ / 2, least_window);
}

bool Pacer::spend_probe(Micros now)
{
    if (const Micros earned = (now - probes_earned_at_) / probe_interval) {
        probes_ = static_cast<u32>(min(probes_ + earned, most_probes));
        probes_earned_at_ = now;
    }
    if (probes_ == 0)
        return false;
    --probes_;
    return true;
}

/// Up to half as much again, so that senders who lost packets together do not retry together.
Micros Pacer::jitter(Micros interval)
{
    random_ ^= random_ << 13;
    random_ ^= random_ >> 17;
    random_ ^= random_ << 5;
    return interval + interval * (random_ >> 24) / 512;
}

Micros Exchange::deadline() const
{
    if (!sent())
        return never;
    return hold_ ? min(retry_at_, first_sent_ + hold_) : retry_at_;
}

bool Exchange::start(Kind kind, Patience patience, Pacer& pacer, Micros now)
{
    cancel(pacer);
    kind_ = kind;
    patience_ = patience;
    retries_used_ = 0;
    launched_ = acknowledged_ = extended_ = false;

    if (kind == Kind::reply) {
        phase_ = Phase::admitted;
    } else {
        const bool first_in_line = pacer.queue_.empty();
        phase_ = Phase::waiting;
        pacer.queue_.push_back(*this);
        if (first_in_line)
            pacer.admit();
    }
    return launch(pacer, now);
}

bool Exchange::launch(Pacer& pacer, Micros now)
{
    if (phase_ != Phase::admitted)
        return false;
    phase_ = Phase::sent;
    launched_ = true;
    first_sent_ = now;
    give_up_at_ = now + patience_.timeout * (patience_.retries + 1);
    const Micros least = kind_ == Kind::unrepeatable_request ? Pacer::least_unrepeatable_retry : 0;
    backoff_ = static_cast<u32>(max(pacer.retry_interval(), least));
    sequence_ = pacer.next_sequence_++;
    schedule(pacer, now);
    return true;
}

/// The wait doubles, but never takes more than a share of the time that is left. The shares grow,
/// so that most retries come soon and the last leaves when a fixed timer's last would.
void Exchange::schedule(Pacer& pacer, Micros now)
{
    const u32 left = patience_.retries - retries_used_;
    const Micros last_retry = max(give_up_at_ - patience_.timeout, now);
    if (left <= 1) {
        retry_at_ = left ? last_retry : give_up_at_;
        return;
    }
    // A peer that has asked for time gets it evenly.
    const Micros even = (last_retry - now) / left;
    const Micros wait = extended_ ? even : pacer.jitter(min(2 * even / (left + 1), backoff_));
    retry_at_ = now + max(wait, millisecond);
}

void Exchange::leave_window(Pacer& pacer)
{
    if (std::exchange(hold_, 0))
        --pacer.in_flight_;
}

void Exchange::poll_window(Pacer& pacer, Micros now)
{
    if (!hold_ || now < first_sent_ + hold_)
        return;
    if (is_early(now) && pacer.is_catching_up(sequence_, Pacer::longest_hold, now)) {
        hold_ = static_cast<u32>(
            min(pacer.last_answer_ + Pacer::longest_hold - first_sent_, longest_backoff));
        return;
    }
    // Silence alone is no sign of congestion: the peer's program may just be busy.
    if (pacer.is_overtaken(sequence_))
        pacer.note_loss(sequence_);
    leave_window(pacer);
}

bool Exchange::postpone_early_retry(Pacer& pacer, Micros now)
{
    if (!is_early(now))
        return false;
    const Micros on_time = first_sent_ + patience_.timeout;
    if (pacer.is_catching_up(sequence_, backoff_, now)) {
        retry_at_ = min(pacer.last_answer_ + pacer.jitter(backoff_), on_time);
        return true;
    }
    if (pacer.spend_probe(now))
        return false;
    backoff_ = doubled(backoff_);
    schedule(pacer, now);
    retry_at_ = min(retry_at_, on_time);
    return true;
}

Exchange::Due Exchange::poll(Pacer& pacer, Micros now)
{
    if (!sent())
        return Due::nothing;
    poll_window(pacer, now);
    if (now < retry_at_)
        return Due::nothing;
    if (now >= give_up_at_) {
        cancel(pacer);
        return Due::give_up;
    }
    if (retries_used_ == patience_.retries) {
        schedule(pacer, now);
        return Due::nothing;
    }
    if (postpone_early_retry(pacer, now))
        return Due::nothing;

    leave_window(pacer);
    ++retries_used_;
    backoff_ = doubled(backoff_);
    // What the peer has acknowledged keeps its place in the peer's queue.
    if (!acknowledged_)
        sequence_ = pacer.next_sequence_++;
    schedule(pacer, now);
    return Due::resend;
}

void Exchange::extend(Micros service_time, Pacer& pacer, Micros now)
{
    // Only once in full, or a peer could keep us waiting for ever.
    if (!sent() || extended_)
        return;
    leave_window(pacer);
    acknowledged_ = true;

    // An MRA that only answers an early retry of ours says that the peer is there, not that its
    // program is slow. To fall silent for its whole service time would turn one lost answer into a
    // stall that a fixed timer would not have had.
    if (retries_used_ > 0 && is_early(now)) {
        give_up_at_ = max(give_up_at_, now + service_time);
        backoff_ = doubled(backoff_);
        schedule(pacer, now);
        return;
    }
    extended_ = true;
    give_up_at_ = max(give_up_at_, now + service_time * (patience_.retries + 1));
    retry_at_ = now + service_time;
}

void Exchange::finish(Pacer& pacer, Micros now)
{
    if (sent()) {
        // After a retry it is not known which send was answered, unless an MRA vouched for one.
        const bool timed = retries_used_ == 0 || acknowledged_;
        if (timed)
            pacer.note_round_trip(now - first_sent_);
        pacer.note_progress(retries_used_ == 0 ? sequence_ : pacer.newest_answered_, now);
        pacer.note_answer();
    }
    cancel(pacer);
}

void Exchange::cancel(Pacer& pacer)
{
    waiting_.unlink();
    leave_window(pacer);
    phase_ = Phase::idle;
}

} // namespace cmxx::proto
