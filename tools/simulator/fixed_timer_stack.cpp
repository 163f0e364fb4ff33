// SPDX-License-Identifier: GPL-2.0
/// A model of how Linux 6.12's rdma_cm behaves on the wire. It has no window, retries at a fixed
/// interval, drops a request that finds the backlog full, and forgets whatever has ended.
#include <unordered_map>

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator {
namespace {

using proto::State;
using wire::Subject;

/// Linux rounds the specification's times to powers of two of a millisecond.
constexpr Micros rounded(u8 exponent)
{
    return millisecond << (exponent - 8);
}

constexpr Micros passive_timeout = rounded(response_timeout);
constexpr Micros round_trip = 2 * rounded(packet_lifetime);
constexpr Micros acknowledged_timeout = rounded(24) + round_trip;

class FixedTimerStack final : public Stack {
public:
    explicit FixedTimerStack(Host& host) : host_(host), ends_(1) {}

    Id connect(u32 peer) override
    {
        ends_.push_back({.peer = peer});
        ask(newest(), State::req_sent, Attribute::req);
        return newest();
    }

    void accept(Id id) override
    {
        if (ends_[id].state == State::req_received)
            ask(id, State::rep_sent, Attribute::rep);
    }

    void confirm(Id id) override
    {
        if (move(id, {State::rep_received}, State::established))
            send(id, Attribute::rtu);
    }

    void disconnect(Id id) override
    {
        if (ends_[id].state == State::established)
            ask(id, State::dreq_sent, Attribute::dreq);
        else if (move(id, {State::dreq_received}, State::idle))
            send(id, Attribute::drep);
    }

    /// The programs destroy only what has ended.
    void destroy(Id) override {}

    void receive(const Packet& packet) override
    {
        Id id = packet.receiver ?: by_request_[origin_of(packet.peer, packet.sender)];
        const End& end = ends_[id];
        if (end.state == State::idle || (end.remote && end.remote != packet.sender))
            id = 0;

        if (id)
            receive(id, packet);
        else if (packet.attribute == Attribute::req)
            begin(packet);
        else if (packet.attribute == Attribute::dreq)
            host_.send({Attribute::drep, packet.peer, packet.receiver, packet.sender});
    }

    void expire(Id id) override
    {
        End& end = ends_[id];
        if (host_.clock() < end.deadline)
            return;
        if (end.retries_left-- > 0) {
            send(id, end.unanswered);
            return arm(id);
        }
        tell(id, {end.state}, State::idle,
             end.state == State::req_sent   ? Event::req_error
             : end.state == State::rep_sent ? Event::rep_error
                                            : Event::dreq_error);
    }

    bool is_at_rest() const override
    {
        return std::ranges::all_of(ends_, [](const End& end) {
            return one_of(end.state, State::idle, State::established);
        });
    }

private:
    using States = std::initializer_list<State>;

    struct End {
        u32 peer = 0;
        Id remote = 0;
        State state = State::idle;
        bool passive = false;
        Attribute unanswered = Attribute::none;
        int retries_left = 0;
        Micros timeout = 0;
        Micros deadline = never;
    };

    Id newest() const { return static_cast<Id>(ends_.size() - 1); }

    void begin(const Packet& request)
    {
        if (!host_.has_backlog_room())
            return;
        ends_.push_back({request.peer, request.sender, State::req_received, true});
        const u64 origin = origin_of(request.peer, request.sender);
        host_.offer(by_request_[origin] = newest(), origin);
    }

    void receive(Id id, const Packet& packet)
    {
        using enum State;
        End& end = ends_[id];
        switch (packet.attribute) {
        case Attribute::req:
            if (end.state == req_received)
                send(id, Attribute::mra, Subject::req);
            break;
        case Attribute::mra:
            if (end.state == (packet.subject == Subject::req ? req_sent : rep_sent) &&
                std::exchange(end.timeout, acknowledged_timeout) != acknowledged_timeout)
                arm(id);
            break;
        case Attribute::rej:
            if (packet.subject != Subject::req || end.state == req_sent)
                tell(id, {end.state}, idle, Event::rej_received);
            break;
        case Attribute::rep:
            end.remote = packet.sender;
            if (one_of(end.state, rep_received, established))
                send(id, end.state == established ? Attribute::rtu : Attribute::mra, Subject::rep);
            tell(id, {req_sent}, rep_received, Event::rep_received);
            break;
        case Attribute::rtu:
            tell(id, {rep_sent}, established, Event::rtu_received);
            break;
        case Attribute::dreq:
            tell(id, {rep_sent, established, dreq_sent}, dreq_received, Event::dreq_received);
            break;
        default:
            tell(id, {dreq_sent, dreq_received}, idle, Event::drep_received);
        }
    }

    bool move(Id id, States from, State to)
    {
        End& end = ends_[id];
        if (std::ranges::find(from, end.state) == from.end())
            return false;
        end.state = to;
        end.deadline = never;
        return true;
    }

    void tell(Id id, States from, State to, Event event)
    {
        if (move(id, from, to))
            host_.raise(id, event);
    }

    void ask(Id id, State state, Attribute attribute)
    {
        End& end = ends_[id];
        end.state = state;
        end.unanswered = attribute;
        end.retries_left = max_retries;
        end.timeout = passive_timeout + (end.passive ? 0 : round_trip);
        send(id, attribute);
        arm(id);
    }

    void arm(Id id) { host_.wake(id, ends_[id].deadline = host_.clock() + ends_[id].timeout); }

    void send(Id id, Attribute attribute, Subject subject = Subject::other)
    {
        host_.send({attribute, ends_[id].peer, id, ends_[id].remote, subject});
    }

    Host& host_;
    /// The first stands for every id that is not known.
    std::vector<End> ends_;
    std::unordered_map<u64, Id> by_request_;
};

} // namespace

std::unique_ptr<Stack> make_fixed_timer_stack(Host& host)
{
    return std::make_unique<FixedTimerStack>(host);
}

} // namespace cmxx::simulator
