// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/scenario.hpp"

namespace cmxx::simulator {
namespace {

/// An emulated guest on rxe. Fitted so that the model of Linux gives the four measured rows.
constexpr Costs guest{.send = 50,
                      .receive = 60,
                      .flight = 200,
                      .prepare = 100,
                      .connect = 70,
                      .accept = 150,
                      .call = 60};

/// A guess at a server with a real adapter, on which making a QP ready dominates.
constexpr Costs metal{.send = 2,
                      .receive = 10,
                      .flight = 5,
                      .prepare = 20,
                      .connect = 50,
                      .accept = 300,
                      .call = 100};

} // namespace

// clang-format off
const std::vector<Scenario> scenarios{
    {.name = "storm", .work = "10,000 connections at once", .costs = guest,
     .connections = 10'000, .measured = {11, 15}},
    {.name = "backlog-128", .work = "2,000 clients, backlog 128", .costs = guest,
     .connections = 2000, .backlog = 128, .accept_delay = 500, .measured = {30, 40}},
    {.name = "backlog-16", .work = "500 clients, backlog 16", .costs = guest,
     .connections = 500, .backlog = 16, .accept_delay = 500, .measured = {39, 44}},
    {.name = "loss", .work = "500 connections, 1% loss", .costs = guest,
     .connections = 500, .loss_percent = 1, .measured = {9, 14}},

    {.name = "all-to-all", .work = "1,000 nodes start up", .costs = metal,
     .nodes = 1000, .all_to_all = true, .disconnects = false},
    {.name = "many-to-one", .work = "1,000 nodes reconnect 16 each", .costs = metal,
     .nodes = 1001, .connections = 16, .disconnects = false},
    {.name = "overload", .work = "1,000 nodes reconnect 64 each", .costs = metal,
     .nodes = 1001, .connections = 64, .disconnects = false},

    {.name = "calm", .work = "400 connections, nothing amiss", .costs = guest,
     .connections = 400},
    {.name = "loss-10", .work = "500 connections, 10% loss", .costs = guest,
     .connections = 500, .loss_percent = 10},
    {.name = "loss-30", .work = "500 connections, 30% loss", .costs = guest,
     .connections = 500, .loss_percent = 30},
    {.name = "slow-accept", .work = "1,000 clients, 20 ms an accept", .costs = guest,
     .connections = 1000, .accept_delay = 20 * millisecond},
    {.name = "slow-backlog", .work = "the same with backlog 128", .costs = guest,
     .connections = 1000, .backlog = 128, .accept_delay = 20 * millisecond},
    {.name = "early-mra", .work = "client pauses 1 s, 5% loss", .costs = guest,
     .connections = 200, .client_pause = second, .loss_percent = 5},
    {.name = "late-mra", .work = "client pauses 6 s, 5% loss", .costs = guest,
     .connections = 200, .client_pause = 6 * second, .loss_percent = 5},
    {.name = "req-barrier", .work = "server waits for 500 REQs", .costs = guest,
     .connections = 500, .barrier = Barrier::requests},
    {.name = "req-barrier-5k", .work = "server waits for 5,000 REQs", .costs = metal,
     .connections = 5000, .barrier = Barrier::requests},
    {.name = "dreq-barrier", .work = "server waits for 500 DREQs", .costs = guest,
     .connections = 500, .barrier = Barrier::disconnects},
    {.name = "dead-peer", .work = "400 connections after 400 dead", .costs = guest,
     .connections = 400, .dead_calls = 400},
    {.name = "outage-3", .work = "server deaf for 3 s", .costs = guest,
     .connections = 100, .outage = 3 * second},
    {.name = "outage-10", .work = "server deaf for 10 s", .costs = guest,
     .connections = 100, .outage = 10 * second},
    {.name = "outage-30", .work = "server deaf for 30 s", .costs = guest,
     .connections = 100, .outage = 30 * second},
};
// clang-format on

} // namespace cmxx::simulator
