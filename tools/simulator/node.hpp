// SPDX-License-Identifier: GPL-2.0
/// A machine on the network. Its program, its sending and its receiving each have a CPU.
#pragma once

#include <deque>
#include <unordered_set>

#include "tools/simulator/scenario.hpp"
#include "tools/simulator/ticking_host.hpp"

namespace cmxx::simulator {

class Node;

struct World {
    void require(bool holds, const char* invariant)
    {
        if (!holds)
            outcome.violations.insert(invariant);
    }

    const Scenario& scenario;
    Dice64 dice;
    Timeline timeline{};
    std::deque<Node> nodes;
    Outcome outcome{};
    /// Numbers both the calls and the QPs.
    u32 serial = 0;
};

/// The program is `cmxx bench --storm`: it connects everything, and then disconnects everything.
class Node final : TickingHost {
public:
    Node(World& world, u32 number, Policy policy);

    void start();
    void check_at_rest();

private:
    /// What the program and the invariants know of an id.
    struct Record {
        u32 call = 0;
        Micros first_sent = 0;
        Attribute last_asked = Attribute::none;
        u8 sends = 0;
        bool calling = false;
        bool dead = false;
        bool open = false;
    };

    // node.cpp
    void send(const Packet& packet) override;
    void arrive(const Packet& packet);
    void audit_send(const Packet& packet);
    void audit_event(Id id, Event event);
    Record& record(Id id);

    // program.cpp
    bool has_backlog_room() const override { return unread_ < scenario_.backlog; }
    void offer(Id id, u32 call) override;
    void raise(Id id, Event event) override;
    void later(Micros cost, std::function<void()> call);
    void call(u32 peer);
    void answer(Id id, Barrier kind, Micros cost);
    void finish_call(Id id, bool failed);

    World& world_;
    const Scenario& scenario_;
    u32 number_;
    Worker receiver_{world_.timeline};
    Worker program_{world_.timeline};
    Micros sending_until_ = 0;

    std::vector<Record> records_;
    std::unordered_set<u32> served_;
    std::vector<Id> withheld_;
    u32 unread_ = 0;
    /// The connects, and later the disconnects, that the program waits for.
    u32 awaited_ = 0;
    bool closing_ = false;
};

} // namespace cmxx::simulator
