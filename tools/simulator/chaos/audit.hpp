// SPDX-License-Identifier: GPL-2.0
/// The invariants, checked from outside the stacks with a knowledge that no node has.
#pragma once

#include <deque>
#include <stdexcept>

#include "tools/simulator/chaos/phase.hpp"
#include "tools/simulator/chaos/tally.hpp"

namespace cmxx::simulator::chaos {

/// Its text is the invariant that does not hold.
struct Violation : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* invariant)
{
    if (!holds)
        throw Violation(invariant);
}

struct Party;

/// One request, however often it is sent and offered.
struct Call {
    u32 number;
    Terms terms;
    bool is_look_up;
    Party* caller = nullptr;
    /// The latest to which it was offered.
    Party* callee = nullptr;
    u32 connections = 0;
    /// One of its communication ids has served another call too.
    bool shares_id = false;
    /// It has been taken for that other call, which no protocol can prevent. IBA 12.7.1.
    bool confused = false;
};

/// An id's part in one call.
struct Party {
    /// The model of Linux has no timewait.
    void enter(Phase next) { phase = !ours && next == Phase::timewait ? Phase::idle : next; }

    Call& call;
    u32 node;
    Id id;
    /// The model of Linux is not checked.
    bool ours;
    Phase phase = Phase::idle;
    u32 qpn = 0;
    /// Packets that name its QP's last use may still be about. IBA 12.9.8.4.
    bool took_qp_early = false;
    Party* partner = nullptr;
    /// Its stack has promised to know the request's duplicates until then.
    Micros remembered_until = 0;

    Attribute last_asked = Attribute::none;
    Micros first_sent = 0;
    u32 sends = 0;

    /// The program's: only its latest plan is carried out.
    u32 plan = 0;
    bool has_new_id = false;
};

/// A packet on its way.
struct Flight {
    Packet packet;
    Party* author;
};

/// Times are those of the party's own clock.
class Audit {
public:
    explicit Audit(Tally& tally) : tally_(tally) {}

    Call& new_call(Terms terms, bool is_look_up);
    Call& call(u32 number) { return calls_[number - 1]; }
    Party& new_party(Call& call, u32 node, Id id, bool ours);

    void on_offer(Party& party, Micros now);
    void on_send(Party* author, const Packet& packet, Micros now);
    /// `cause` is the packet that has just arrived, if any has.
    void on_event(Party& party, Event event, const Flight* cause, Micros now);
    /// For when nothing more is going to happen.
    void check_nobody_waits() const;

private:
    void check_cause(Party& party, const Flight& cause);
    void check_qp_is_free(const Party& party) const;
    void on_connected(Party& party);

    Tally& tally_;
    std::deque<Call> calls_;
    std::deque<Party> parties_;
};

} // namespace cmxx::simulator::chaos
