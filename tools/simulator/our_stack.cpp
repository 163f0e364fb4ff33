// SPDX-License-Identifier: GPL-2.0
/// The modules' own machines and pacers, in a shell that does what ib_cm's does. Its functions are
/// named after those in mad/{connection,admission,receive}.cpp that they stand for.
#include <deque>
#include <unordered_map>

#include "tools/simulator/encoding.hpp"

namespace cmxx::simulator {
namespace {

using proto::Machine;
using proto::State;
using proto::Turn;
using wire::Reason;

u64 request_key(const Packet& packet)
{
    const bool is_look_up = packet.attribute == Attribute::sidr_req;
    return origin_of(2 * packet.peer + is_look_up, packet.sender);
}

/// An id's place in one table.
struct Hook {
    u64 key = 0;
    bool linked = false;
};

struct End {
    explicit End(Id handle) : id(handle) {}

    Machine machine{0};
    Id id;
    Arguments draft;
    proto::Pacer* pacer = nullptr;
    Micros armed_for = never;
    Hook by_local_id;
    Hook by_request;
    Hook by_qp;
    bool offered = true;
    bool destroyed = false;
    bool orphan = false;
};

template <Hook End::* Place> class Table {
public:
    bool empty() const { return ends_.empty(); }

    End* find(u64 key) const
    {
        const auto found = ends_.find(key);
        return found == ends_.end() ? nullptr : found->second;
    }

    /// Takes the place of any other with that key.
    void insert(u64 key, End& end)
    {
        if (End* earlier = std::exchange(ends_[key], &end))
            (earlier->*Place).linked = false;
        end.*Place = {key, true};
    }

    bool erase(End& end)
    {
        return std::exchange((end.*Place).linked, false) && ends_.erase((end.*Place).key);
    }

private:
    std::unordered_map<u64, End*> ends_;
};

class OurStack final : public Stack {
public:
    OurStack(Host& host, const Settings& settings)
        : host_(host), settings_(settings), next_local_id_(settings.first_local_id)
    {
    }

    Id create() override { return make().id; }

    bool perform(Id id, Verb verb, const Arguments& arguments) override
    {
        End& end = ends_[id - 1];
        switch (verb) {
        case Verb::connect:
        case Verb::look_up:
            return start(end, verb, arguments);
        case Verb::start_over:
            return start_over(end);
        case Verb::accept:
            return accept(end, arguments.qpn);
        case Verb::confirm:
            return step(end, &Machine::confirm);
        case Verb::reject:
            return step(end, &Machine::reject, Reason::consumer);
        case Verb::acknowledge:
        case Verb::acknowledge_later:
            return step(end, &Machine::acknowledge, arguments.service_timeout,
                        verb == Verb::acknowledge);
        case Verb::disconnect:
            return step(end, &Machine::disconnect);
        case Verb::confirm_disconnect:
            return step(end, &Machine::confirm_disconnect);
        case Verb::assume_established:
            return step(end, &Machine::assume_established);
        case Verb::answer_look_up:
            return step(end, &Machine::answer_look_up, wire::ServiceStatus::found);
        default:
            return abandon(end, verb == Verb::drop);
        }
    }

    void on_backlog_room() override
    {
        while (!lobby_.empty() && host_.has_backlog_room()) {
            End& end = *lobby_.front();
            lobby_.pop_front();
            end.offered = end.machine.awaits_decision();
            if (end.offered)
                host_.offer(end.id, end.draft.call);
            else
                abandon(end, false);
        }
    }

    void receive(const Packet& packet) override
    {
        const wire::Mad mad = to_mad(packet);
        if (one_of(packet.attribute, Attribute::req, Attribute::sidr_req))
            on_request(packet, mad);
        else
            on_answer(packet, mad);
    }

    void expire(Id id) override
    {
        End& end = ends_[id - 1];
        if (host_.clock() < end.armed_for)
            return;
        end.armed_for = never;
        step(end, &Machine::poll);
    }

    bool is_at_rest() const override
    {
        return std::ranges::all_of(ends_, [](const End& each) {
            return !each.machine.is_waiting() &&
                   (each.machine.has_ended() || each.machine.state() == State::established);
        });
    }

    const char* leftover() const override
    {
        for (const auto& [peer, pacer] : pacers_)
            if (!pacer.is_idle())
                return "a place in a window";
        if (!lobby_.empty())
            return "a place in the lobby";
        if (std::ranges::any_of(ends_, [](const End& each) { return each.machine.is_waiting(); }))
            return "a timer";
        const bool empty = by_local_id_.empty() && by_request_.empty() && by_qp_.empty();
        return empty && orphans_ == 0 ? nullptr : "a table entry";
    }

private:
    End& make()
    {
        End& end = ends_.emplace_back(static_cast<Id>(ends_.size() + 1));
        take_local_id(end);
        return end;
    }

    void take_local_id(End& end)
    {
        next_local_id_ += next_local_id_ == 0;
        end.machine.rename(next_local_id_);
        by_local_id_.insert(next_local_id_++, end);
    }

    void adopt_route(End& end, const Arguments& draft)
    {
        step(end, &Machine::halt);
        end.draft = draft;
        const u32 seed = settings_.seed + draft.peer * 0x9e3779b9;
        end.pacer = &pacers_.try_emplace(draft.peer, seed).first->second;
    }

    bool start(End& end, Verb verb, const Arguments& draft)
    {
        if (end.machine.state() != State::idle)
            return false;
        adopt_route(end, draft);
        const Terms terms = draft.terms;
        if (verb == Verb::look_up)
            return step(
                end, &Machine::look_up,
                proto::Patience{proto::from_exponent(terms.response_timeout), terms.retries});
        Packet request{Attribute::req, draft.peer, 0, 0};
        request.terms = terms;
        request.qpn = draft.qpn;
        return step(end, &Machine::connect, to_mad(request).as<wire::ConnectRequest>(),
                    proto::Intent{.packet_lifetime = terms.packet_lifetime});
    }

    bool start_over(End& end)
    {
        if (end.machine.has_ended())
            step(end, &Machine::halt);
        else if (end.machine.state() != State::req_sent ||
                 !step(end, &Machine::reject, Reason::timeout))
            return false;
        by_local_id_.erase(end);
        take_local_id(end);
        return true;
    }

    bool accept(End& end, u32 qpn)
    {
        wire::ConnectReply reply{};
        reply.local_qpn = end.draft.qpn = qpn;
        return step(end, &Machine::accept, reply);
    }

    bool abandon(End& end, bool quietly)
    {
        end.destroyed = true;
        end.orphan = orphans_ < settings_.most_orphans;
        orphans_ += end.orphan;
        if (!end.orphan)
            host_.on_shortage(Shortage::orphans);
        return step(end, &Machine::abandon, quietly);
    }

    void on_request(const Packet& packet, const wire::Mad& mad)
    {
        if (pass_to(by_request_.find(request_key(packet)), packet, mad))
            return;
        const bool claims_qp = packet.attribute == Attribute::req;
        const u64 qp = origin_of(packet.peer, packet.qpn);
        if (End* holder = claims_qp ? by_qp_.find(qp) : nullptr)
            return reject_stale(*holder, packet, mad);

        End& end = make();
        end.offered = false;
        adopt_route(end, {.peer = packet.peer, .call = packet.call});
        step(end, &Machine::begin, mad);
        by_request_.insert(request_key(packet), end);
        if (claims_qp)
            by_qp_.insert(qp, end);
        seat(end);
    }

    void seat(End& end)
    {
        if (lobby_.size() == settings_.lobby_capacity) {
            host_.on_shortage(Shortage::lobby);
            abandon(end, true);
            return;
        }
        lobby_.push_back(&end);
        on_backlog_room();
        if (!lobby_.empty())
            host_.on_shortage(Shortage::backlog);
    }

    void on_answer(const Packet& packet, const wire::Mad& mad)
    {
        End* addressee = by_local_id_.find(packet.receiver);
        if (packet.attribute == Attribute::rej && packet.receiver == 0 && packet.has_guid)
            addressee = by_request_.find(request_key(packet));
        if (pass_to(addressee, packet, mad))
            return;
        if (packet.attribute == Attribute::rep) {
            reject(packet, mad, Reason::invalid_communication_id);
        } else if (packet.attribute == Attribute::dreq) {
            wire::Mad confirmation{};
            confirm_stranger(mad, confirmation);
            answer(packet, confirmation);
        }
    }

    /// Returns false if the sender is a stranger to it.
    bool pass_to(End* end, const Packet& packet, const wire::Mad& mad)
    {
        if (end && end->machine.has_disowned(mad)) {
            reject(packet, mad, Reason::stale_connection);
            return true;
        }
        if (!end || !end->pacer || !end->machine.is_from_peer(mad))
            return false;
        if (packet.attribute == Attribute::rep && end->machine.awaits_reply()) {
            const u64 qp = origin_of(packet.peer, packet.qpn);
            if (End* holder = by_qp_.find(qp)) {
                end->machine.disown(mad.as<wire::ConnectReply>());
                reject_stale(*holder, packet, mad);
                return true;
            }
            by_qp_.insert(qp, *end);
        }
        return step(*end, &Machine::receive, mad);
    }

    void reject_stale(End& stale, const Packet& packet, const wire::Mad& mad)
    {
        reject(packet, mad, Reason::stale_connection);
        step(stale, &Machine::disconnect);
    }

    void reject(const Packet& packet, const wire::Mad& mad, Reason reason)
    {
        wire::Mad rejection{};
        reject_stranger(mad, reason, rejection);
        answer(packet, rejection);
    }

    void answer(const Packet& question, const wire::Mad& mad)
    {
        host_.send(to_packet(mad, {.peer = question.peer, .call = question.call}, 0));
    }

    /// Returns false if the machine refuses the input.
    bool step(End& end, auto input, const auto&... arguments)
    {
        if (!end.pacer || !take_turn(end, input, arguments...))
            return false;
        while (proto::Exchange* admitted = end.pacer->admit()) {
            host_.on_shortage(Shortage::window);
            take_turn(owner_of(&End::machine, Machine::of(*admitted)), &Machine::launch);
        }
        return true;
    }

    bool take_turn(End& end, auto input, const auto&... arguments)
    {
        Turn turn{.now = host_.clock(), .pacer = *end.pacer};
        const auto give = [&] { return (end.machine.*input)(arguments..., turn); };
        if constexpr (!std::is_same_v<decltype(give()), bool>)
            give();
        else if (!give())
            return false;
        finish_turn(end, turn);
        return true;
    }

    void finish_turn(End& end, Turn& turn)
    {
        if (end.destroyed && !end.orphan)
            end.machine.halt(turn);
        if (turn.send != Attribute::none) {
            wire::Mad mad{};
            end.machine.stamp(turn.send, 0, mad);
            host_.send(to_packet(mad, end.draft, end.id));
        }
        settle(end);
        // The events of a request in the lobby wait behind it, and end with it.
        if (turn.event != Event::none && end.offered)
            host_.raise(end.id, turn.event);
    }

    void settle(End& end)
    {
        const Machine& machine = end.machine;
        // A timer that comes too soon does no harm, and is cheaper than moving it.
        if (const Micros deadline = machine.deadline(); deadline < end.armed_for)
            host_.wake(end.id, end.armed_for = deadline);
        if (machine.has_ended() || end.destroyed)
            by_qp_.erase(end);
        if (!machine.remembers_request())
            by_request_.erase(end);
        if (end.destroyed && !machine.is_waiting() && by_local_id_.erase(end))
            orphans_ -= end.orphan;
    }

    Host& host_;
    Settings settings_;
    u32 next_local_id_;
    u32 orphans_ = 0;
    std::unordered_map<u32, proto::Pacer> pacers_;
    std::deque<End> ends_;
    Table<&End::by_local_id> by_local_id_;
    Table<&End::by_request> by_request_;
    Table<&End::by_qp> by_qp_;
    std::deque<End*> lobby_;
};

} // namespace

std::unique_ptr<Stack> make_our_stack(Host& host, const Settings& settings)
{
    return std::make_unique<OurStack>(host, settings);
}

} // namespace cmxx::simulator
