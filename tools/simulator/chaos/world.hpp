// SPDX-License-Identifier: GPL-2.0
/// One run: a few nodes that come and go, and a bad network between them.
#pragma once

#include <fmt/core.h>

#include "tools/simulator/chaos/audit.hpp"
#include "tools/dice.hpp"

namespace cmxx::simulator::chaos {

class Life;

/// How bad things are in a world. Drawing these afresh for each reaches more than one mix would.
struct Conditions {
    explicit Conditions(Dice64& dice);

    bool has_linux;
    Terms terms;
    Micros timeout;
    /// So many calls at once that a window fills.
    bool crowded;
    u32 nodes;
    u32 calls;
    u32 restarts;
    /// Calls and restarts begin within this time.
    Micros span;
    /// No packet is on its way for longer, whatever the requests advertise.
    Micros longest_flight;
    Micros longest_thought;
    u32 loss_percent;
    u32 duplicate_percent;
    /// How often a program does something other than the next step.
    u32 whim_percent;
    bool reuses_qps_early;
    u32 backlog;
    Settings settings;
};

/// What outlasts a restart.
struct Site {
    Policy policy = Policy::ours;
    u32 first_local_id = 0;
    bool has_reused_ids = false;
    /// Empty while the node is down.
    Life* life = nullptr;
    /// By QP number, less one: when the last packet that names it has gone. `never` while in use.
    std::vector<Micros> qp_quiet_at;
};

class World : Pinned {
public:
    World(u64 seed, Tally& totals, bool traced);
    ~World();

    /// Throws the first Violation.
    void run();

    void transmit(u32 from, const Packet& packet, Party* author);

    template <class... Values>
    void trace(u32 node, fmt::format_string<const Values&...> format, const Values&... values) const
    {
        if (traced_)
            print(node, fmt::vformat(format, fmt::make_format_args(values...)));
    }

    void note(u32 node, Incident incident);

    Dice64 dice;
    const Conditions conditions;
    Timeline timeline;
    Tally& tally;
    Audit audit;
    std::vector<Site> sites;

private:
    void boot(u32 node, bool with_old_ids);
    void crash(u32 node);
    void place_call();
    void arrive(u32 node, const Flight& flight);
    void run_until_quiet();
    void print(u32 node, const std::string& text) const;
    void trace_packet(u32 node, const char* action, const Packet& packet) const;

    bool traced_;
    std::vector<std::unique_ptr<Life>> lives_;
};

} // namespace cmxx::simulator::chaos
