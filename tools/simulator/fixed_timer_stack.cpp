// SPDX-License-Identifier: GPL-2.0
/// A model of how Linux 6.12's rdma_cm behaves on the wire. It has no window, retries at a fixed
/// interval, drops a request that finds the backlog full, and forgets whatever has ended.
/// It has no look-ups, no timewait and no check for stale connections.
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

constexpr Micros passive_timeout = rounded(Terms{}.response_timeout);
constexpr Micros round_trip = 2 * rounded(Terms{}.packet_lifetime);
constexpr Micros acknowledged_timeout = rounded(24) + round_trip;

class FixedTimerStack final : public Stack {
public:
    FixedTimerStack(Host& host, const Settings& settings)
        : host_(host), id_offset_(settings.first_local_id - 1), ends_(1)
    {
    }

    Id create() override
    {
        ends_.emplace_back();
        return newest();
    }

    bool perform(Id id, Verb verb, const Arguments& arguments) override
    {
        End& end = ends_[id];
        switch (verb) {
        case Verb::connect:
            end = {.peer = arguments.peer, .call = arguments.call, .qpn = arguments.qpn};
            return ask(id, State::idle, State::req_sent, Attribute::req);
        case Verb::accept:
            end.qpn = arguments.qpn;
            return ask(id, State::req_received, State::rep_sent, Attribute::rep);
        case Verb::confirm:
            return answer(id, State::rep_received, State::established, Attribute::rtu);
        case Verb::reject:
            return reject(id);
        case Verb::disconnect:
            return ask(id, State::established, State::dreq_sent, Attribute::dreq);
        case Verb::confirm_disconnect:
            return answer(id, State::dreq_received, State::idle, Attribute::drep);
        case Verb::destroy:
            // Its DREQ is not retried.
            return reject(id) || answer(id, State::established, State::idle, Attribute::dreq) ||
                   answer(id, State::dreq_received, State::idle, Attribute::drep) ||
                   move(id, {end.state}, State::idle);
        default:
            return false;
        }
    }

    void receive(const Packet& packet) override
    {
        if (one_of(packet.attribute, Attribute::sidr_req, Attribute::sidr_rep))
            return;
        Id id = packet.receiver ? packet.receiver - id_offset_
                                : by_request_[origin_of(packet.peer, packet.sender)];
        const End& end = ends_[id < ends_.size() ? id : 0];
        if (end.state == State::idle || (end.remote && end.remote != packet.sender))
            id = 0;

        if (id)
            receive(id, packet);
        else if (packet.attribute == Attribute::req)
            begin(packet);
        else if (packet.attribute == Attribute::dreq)
            host_.send({.attribute = Attribute::drep,
                        .peer = packet.peer,
                        .sender = packet.receiver,
                        .receiver = packet.sender,
                        .call = packet.call});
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
        u32 remote = 0;
        State state = State::idle;
        bool passive = false;
        u32 call = 0;
        u32 qpn = 0;
        u32 remote_qpn = 0;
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
        ends_.push_back({request.peer, request.sender, State::req_received, true, request.call, 0,
                         request.qpn});
        host_.offer(by_request_[origin_of(request.peer, request.sender)] = newest(), request.call);
    }

    bool reject(Id id)
    {
        using enum State;
        const State state = ends_[id].state;
        if (!move(id, {req_sent, req_received, rep_sent, rep_received}, idle))
            return false;
        Packet rejection = compose(id, Attribute::rej,
                                   state == req_received   ? Subject::req
                                   : state == rep_received ? Subject::rep
                                                           : Subject::other);
        rejection.has_guid = state == req_sent;
        rejection.reason =
            number(state == req_sent ? wire::Reason::timeout : wire::Reason::consumer);
        host_.send(rejection);
        return true;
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
            end.remote_qpn = packet.qpn;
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

    bool answer(Id id, State from, State to, Attribute attribute)
    {
        if (!move(id, {from}, to))
            return false;
        send(id, attribute);
        return true;
    }

    bool ask(Id id, State from, State to, Attribute attribute)
    {
        if (!answer(id, from, to, attribute))
            return false;
        End& end = ends_[id];
        end.unanswered = attribute;
        end.retries_left = Terms{}.retries;
        end.timeout = passive_timeout + (end.passive ? 0 : round_trip);
        arm(id);
        return true;
    }

    void arm(Id id) { host_.wake(id, ends_[id].deadline = host_.clock() + ends_[id].timeout); }

    void send(Id id, Attribute attribute, Subject subject = Subject::other)
    {
        host_.send(compose(id, attribute, subject));
    }

    Packet compose(Id id, Attribute attribute, Subject subject) const
    {
        const End& end = ends_[id];
        return {.attribute = attribute,
                .peer = end.peer,
                .sender = id + id_offset_,
                .receiver = end.remote,
                .subject = subject,
                .qpn = attribute == Attribute::dreq ? end.remote_qpn : end.qpn,
                .call = end.call,
                .author = id};
    }

    Host& host_;
    u32 id_offset_;
    /// The first stands for every id that is not known.
    std::vector<End> ends_;
    std::unordered_map<u64, Id> by_request_;
};

} // namespace

std::unique_ptr<Stack> make_fixed_timer_stack(Host& host, const Settings& settings)
{
    return std::make_unique<FixedTimerStack>(host, settings);
}

} // namespace cmxx::simulator
