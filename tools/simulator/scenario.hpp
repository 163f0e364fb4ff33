// SPDX-License-Identifier: GPL-2.0
/// What is simulated, and what comes of it.
#pragma once

#include <set>
#include <string>

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator {

/// In microseconds. Both stacks pay the same, so that only their policies differ.
struct Costs {
    /// For each MAD.
    Micros send, receive, flight;
    /// For the program: an id up to its route, a connect, an accept, and any other call.
    Micros prepare, connect, accept, call;
};

/// Which of its peers' messages a server leaves unanswered until it has had them all.
enum class Barrier : u8 { none, requests, disconnects };

struct Scenario {
    std::string name;
    std::string work;
    Costs costs;
    /// Node 0 serves the others. With `all_to_all`, each node calls all those before it.
    u32 nodes = 2;
    bool all_to_all = false;
    /// For each client and server.
    u32 connections = 1;
    /// Otherwise the run ends when all connections are established.
    bool disconnects = true;
    u32 backlog = 1024;
    Micros accept_delay = 0;
    /// The clients' programs do something else for this long after their last connect.
    Micros client_pause = 0;
    Barrier barrier = Barrier::none;
    u32 loss_percent = 0;
    /// Node 0 hears nothing until then.
    Micros outage = 0;
    /// Each client first makes this many calls to a node that never answers. They are not timed.
    u32 dead_calls = 0;
    /// The range of seconds that Linux 6.12 took between two real guests, if it was measured.
    std::pair<u32, u32> measured{};
};

extern const std::vector<Scenario> scenarios;

/// In an all-to-all, the odd nodes have the client's policy and the even ones the server's.
struct Pairing {
    Policy client;
    Policy server;
};

struct Outcome {
    /// Until the last client has finished.
    Micros elapsed = 0;
    u64 established = 0;
    /// Connects and disconnects that ran out of retries or were rejected, dead calls aside.
    u64 failed = 0;
    u64 mads = 0;
    u64 retries = 0;
    /// MADs that found a receive queue full.
    u64 overflows = 0;
    /// The least time from a REQ's or DREQ's first send to giving it up.
    Micros soonest_give_up = never;
    /// The invariants that did not hold.
    std::set<std::string> violations;
};

Outcome simulate(const Scenario& scenario, Pairing pairing, u64 seed);

} // namespace cmxx::simulator
