// SPDX-License-Identifier: GPL-2.0
/// The modules' own machines and pacers, in a shell that does what ib_cm's does.
#include <deque>
#include <unordered_map>

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator {
namespace {

using proto::Machine;
using proto::State;
using proto::Turn;

constexpr size_t lobby_capacity = 16384;

wire::Mad to_mad(const Packet& packet)
{
    wire::Mad mad{};
    mad.stamp(packet.attribute, 0);
    ids_of(mad).local = packet.sender;
    ids_of(mad).remote = packet.receiver;
    if (packet.attribute == Attribute::req) {
        auto& request = mad.as<wire::ConnectRequest>();
        request.local_response_timeout = response_timeout;
        request.remote_response_timeout = response_timeout;
        request.max_cm_retries = max_retries;
        request.primary.ack_timeout = packet_lifetime + 1;
    } else if (packet.attribute == Attribute::mra) {
        mad.as<wire::Acknowledgement>().subject = number(packet.subject);
        mad.as<wire::Acknowledgement>().service_timeout = Machine::default_service_timeout;
    } else if (packet.attribute == Attribute::rej) {
        mad.as<wire::Reject>().subject = number(packet.subject);
        mad.as<wire::Reject>().reason = packet.reason;
    }
    return mad;
}

Packet to_packet(const wire::Mad& mad, u32 peer)
{
    // An MRA has its subject in the same place. Other messages' receivers do not look.
    const auto& reject = mad.as<wire::Reject>();
    return {mad.attribute(),
            peer,
            ids_of(mad).local,
            addressee(mad),
            static_cast<wire::Subject>(u8{reject.subject}),
            reject.reason};
}

class OurStack final : public Stack {
public:
    OurStack(Host& host, u32 seed) : host_(host), seed_(seed) {}

    Id connect(u32 peer) override
    {
        const Id id = create(peer);
        const wire::Mad request = to_mad({Attribute::req, peer, id, 0});
        step(id, [&](Machine& machine, Turn& turn) {
            machine.connect(request.as<wire::ConnectRequest>(),
                            {.packet_lifetime = packet_lifetime}, turn);
        });
        return id;
    }

    void accept(Id id) override
    {
        step(id, [](Machine& machine, Turn& turn) { machine.accept({}, turn); });
    }

    void confirm(Id id) override { step(id, &Machine::confirm); }

    void disconnect(Id id) override
    {
        step(id, [](Machine& machine, Turn& turn) {
            return machine.disconnect(turn) || machine.confirm_disconnect(turn);
        });
    }

    void destroy(Id id) override { abandon(id, false); }

    void on_backlog_room() override
    {
        while (!lobby_.empty() && host_.has_backlog_room()) {
            const Id id = lobby_.front();
            lobby_.pop_front();
            if (end(id).machine.awaits_decision())
                host_.offer(id, origin_of(end(id).peer, end(id).machine.remote_id()));
            else
                destroy(id);
        }
    }

    void receive(const Packet& packet) override
    {
        const wire::Mad mad = to_mad(packet);
        const Id id = packet.receiver ?: by_request_[origin_of(packet.peer, packet.sender)];
        if (id && end(id).is_known() && end(id).machine.is_from_peer(mad))
            step(id, [&](Machine& machine, Turn& turn) { machine.receive(mad, turn); });
        else if (packet.attribute == Attribute::req)
            begin(packet, mad);
        else
            answer_stranger(packet.peer, mad);
    }

    void expire(Id id) override
    {
        if (host_.clock() < end(id).armed_for)
            return;
        end(id).armed_for = never;
        step(id, &Machine::poll);
    }

    bool is_at_rest() const override
    {
        return std::ranges::all_of(ends_, [](const End& each) {
            return !each.machine.is_waiting() &&
                   (each.machine.has_ended() || each.machine.state() == State::established);
        });
    }

private:
    struct End {
        End(Id id, u32 node, proto::Pacer& shared) : machine(id), pacer(shared), peer(node) {}
        bool is_known() const { return !destroyed || machine.is_waiting(); }

        Machine machine;
        proto::Pacer& pacer;
        Micros armed_for = never;
        u32 peer;
        bool destroyed = false;
    };

    End& end(Id id) { return ends_[id - 1]; }

    Id create(u32 peer)
    {
        const Id id = static_cast<Id>(ends_.size() + 1);
        ends_.emplace_back(id, peer,
                           pacers_.try_emplace(peer, seed_ + peer * 0x9e3779b9).first->second);
        return id;
    }

    void begin(const Packet& packet, const wire::Mad& request)
    {
        const Id id = by_request_[origin_of(packet.peer, packet.sender)] = create(packet.peer);
        step(id, [&](Machine& machine, Turn& turn) { machine.begin(request, turn); });
        if (lobby_.size() == lobby_capacity)
            return abandon(id, true);
        lobby_.push_back(id);
        on_backlog_room();
    }

    void abandon(Id id, bool quietly)
    {
        end(id).destroyed = true;
        step(id, [&](Machine& machine, Turn& turn) { machine.abandon(quietly, turn); });
    }

    void answer_stranger(u32 peer, const wire::Mad& mad)
    {
        wire::Mad answer{};
        if (mad.attribute() == Attribute::rep)
            reject_stranger(mad, wire::Reason::invalid_communication_id, answer);
        else if (mad.attribute() == Attribute::dreq)
            confirm_stranger(mad, answer);
        else
            return;
        host_.send(to_packet(answer, peer));
    }

    void step(Id id, auto input)
    {
        take_turn(id, input);
        while (proto::Exchange* admitted = end(id).pacer.admit())
            take_turn(Machine::of(*admitted).local_id(), &Machine::launch);
    }

    void take_turn(Id id, auto input)
    {
        End& each = end(id);
        Turn turn{.now = host_.clock(), .pacer = each.pacer};
        std::invoke(input, each.machine, turn);
        if (turn.send != Attribute::none) {
            wire::Mad mad{};
            each.machine.stamp(turn.send, 0, mad);
            host_.send(to_packet(mad, each.peer));
        }
        // A timer that comes too soon does no harm, and is cheaper than moving it.
        if (const Micros deadline = each.machine.deadline(); deadline < each.armed_for)
            host_.wake(id, each.armed_for = deadline);
        if (!one_of(turn.event, Event::none, Event::req_received))
            host_.raise(id, turn.event);
    }

    Host& host_;
    u32 seed_;
    std::unordered_map<u32, proto::Pacer> pacers_;
    std::deque<End> ends_;
    std::unordered_map<u64, Id> by_request_;
    std::deque<Id> lobby_;
};

} // namespace

std::unique_ptr<Stack> make_our_stack(Host& host, u32 seed)
{
    return std::make_unique<OurStack>(host, seed);
}

} // namespace cmxx::simulator
