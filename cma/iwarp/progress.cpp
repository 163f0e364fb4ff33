// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/progress.hpp"

namespace cmxx::iwarp {
namespace {

struct Transition {
    State from;
    iw_cm_event_type event;
    State to;
    /// What the consumer is told.
    iw_cm_event_type notice;
};

constexpr iw_cm_event_type nothing{};

constexpr Transition transitions[] = {
    {State::connecting, IW_CM_EVENT_CONNECT_REPLY, State::established, IW_CM_EVENT_CONNECT_REPLY},
    {State::accepting, IW_CM_EVENT_ESTABLISHED, State::established, IW_CM_EVENT_ESTABLISHED},
    {State::established, IW_CM_EVENT_DISCONNECT, State::closing, nothing},
    {State::established, IW_CM_EVENT_CLOSE, State::closed, IW_CM_EVENT_CLOSE},
    {State::closing, IW_CM_EVENT_DISCONNECT, State::closing, nothing},
    {State::closing, IW_CM_EVENT_CLOSE, State::closed, IW_CM_EVENT_CLOSE},
    // The peer can leave in the middle of a handshake.
    {State::connecting, IW_CM_EVENT_DISCONNECT, State::connecting, nothing},
    {State::connecting, IW_CM_EVENT_CLOSE, State::closed, IW_CM_EVENT_CONNECT_REPLY},
    {State::accepting, IW_CM_EVENT_DISCONNECT, State::accepting, nothing},
    {State::accepting, IW_CM_EVENT_CLOSE, State::closed, IW_CM_EVENT_CLOSE},
};

Result<const Transition*> find_transition(State from, iw_cm_event_type event)
{
    for (const Transition& row : transitions)
        if (row.from == from && row.event == event)
            return &row;
    return Error{EINVAL};
}

} // namespace

Result<> Progress::advance(State from, State to)
{
    TRY(expect(from));
    state_ = to;
    return {};
}

Result<> Progress::listen(u32 backlog)
{
    TRY(advance(State::idle, State::listening));
    backlog_room_ = backlog;
    return {};
}

void Progress::give_up()
{
    state_ = State::closed;
    taken_ = posted_;
}

Result<> Progress::hang_up(HangUp how)
{
    TRY(require(state_ != State::listening, EINVAL));
    if (handshaking() || state_ == State::established)
        hang_up_ = max(hang_up_, how);
    return {};
}

bool Progress::destroy()
{
    hang_up_ = HangUp::abrupt;
    return !std::exchange(destroyed_, true);
}

Result<Notice> Progress::report(Notice event)
{
    // Drivers go on reporting the end of a connection that we have already let go of.
    if (state_ == State::closed)
        return Notice{};

    const Transition& row = *TRY(find_transition(state_, event.type));
    state_ = row.to;
    event.type = row.notice;
    if (event.type == IW_CM_EVENT_CONNECT_REPLY) {
        if (event.status)
            state_ = State::closed;
        else if (state_ == State::closed)
            event.status = -ECONNRESET;
    }
    if (event)
        notices_[posted_++] = event;
    return event;
}

Result<> Progress::enqueue(Request& request)
{
    TRY(expect(State::listening));
    overflows_ += backlog_room_ == 0;
    TRY(require(backlog_room_ > 0, ENOMEM));
    --backlog_room_;
    requests_.push_back(request);
    return {};
}

Request* Progress::dequeue()
{
    Request* request = requests_.pop_front();
    if (request)
        ++backlog_room_;
    return request;
}

void Progress::become_request()
{
    state_ = State::requested;
    in_turn_ = true;
}

bool Progress::turn_is_due() const
{
    if (destroyed_ || in_turn_)
        return false;
    return state_ == State::listening ? !requests_.empty() : taken_ < posted_;
}

Turn Progress::begin_turn()
{
    if (!turn_is_due())
        return {};
    in_turn_ = true;
    return state_ == State::listening ? Turn{dequeue(), {}} : Turn{nullptr, notices_[taken_++]};
}

Chores Progress::take_chores()
{
    Chores chores;
    if (state_ == State::established && hang_up_ != HangUp::none) {
        chores.hang_up = hang_up_;
        state_ = State::closing;
    }
    // Drivers cannot cancel a handshake. These wait for the event that ends it.
    if (destroyed_ && !handshaking()) {
        chores.stop_listening = state_ == State::listening;
        chores.reject = state_ == State::requested;
        chores.release_port = true;
        state_ = State::closed;
    }
    chores.release_qp = state_ == State::closed;
    return chores;
}

} // namespace cmxx::iwarp
