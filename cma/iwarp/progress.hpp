// SPDX-License-Identifier: GPL-2.0
/// How far an id has got, and what is still owed to its consumer and to its driver. No I/O.
#pragma once

#include "base/list.hpp"
#include "kernel/linux.hpp"

namespace cmxx::iwarp {

/// An id serves once, and never returns to an earlier state.
///
///     idle -> listening ------------------------------------------.
///     idle -> connecting -----.                                   v
///     requested -> accepting -+-> established -> closing -----> closed
enum class State : u8 {
    idle,
    listening,
    requested,
    accepting,
    connecting,
    established,
    closing,
    closed,
};

enum class HangUp : u8 { none, graceful, abrupt };

/// An event for the consumer, less the addresses and private data, which the id keeps.
struct Notice {
    static Notice of(const iw_cm_event& event)
    {
        return {event.event, event.status, event.ird, event.ord};
    }
    explicit operator bool() const { return type != iw_cm_event_type{}; }

    iw_cm_event_type type{};
    int status = 0;
    u8 ird = 0;
    u8 ord = 0;
};

/// A connection request, as its listener queues it.
struct Request {
    ListHook hook;
    Notice arrival;
};

/// The right to call the handler once, for a request or for a notice. Empty if neither is due.
struct Turn {
    Request* request = nullptr;
    Notice notice;
};

/// What the driver must now be asked to do.
struct Chores {
    HangUp hang_up = HangUp::none;
    bool stop_listening = false;
    bool reject = false;
    bool release_qp = false;
    bool release_port = false;
};

class Progress {
public:
    State state() const { return state_; }
    bool handshaking() const { return one_of(state_, State::connecting, State::accepting); }

    // The consumer's calls.
    Result<> expect(State state) const { return require(state_ == state && !destroyed_, EINVAL); }
    Result<> advance(State from, State to);
    Result<> listen(u32 backlog);
    /// The driver refused a call. The consumer learns that from its result, and from no event.
    void give_up();
    /// During a handshake, this takes effect when the handshake has succeeded.
    Result<> hang_up(HangUp how);
    /// False if someone else was first.
    bool destroy();

    // The driver's events.
    /// The notice that the event has made due, if any. Fails if it cannot happen in this state.
    Result<Notice> report(Notice event);
    Result<> enqueue(Request& request);
    /// For a new id. Its first turn is its listener's to end.
    void become_request();

    Turn begin_turn();
    void end_turn() { in_turn_ = false; }
    bool in_turn() const { return in_turn_; }
    bool turn_is_due() const;
    bool destroyed() const { return destroyed_; }
    Request* dequeue();
    u32 take_overflows() { return std::exchange(overflows_, 0); }

    Chores take_chores();

private:
    State state_ = State::idle;
    HangUp hang_up_ = HangUp::none;
    bool destroyed_ = false;
    bool in_turn_ = false;
    /// The end of the handshake and the end of the connection: there are no others to lose.
    std::array<Notice, 2> notices_;
    u8 posted_ = 0;
    u8 taken_ = 0;
    u32 backlog_room_ = 0;
    u32 overflows_ = 0;
    List<Request, &Request::hook> requests_;
};

} // namespace cmxx::iwarp
