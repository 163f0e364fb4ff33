// SPDX-License-Identifier: GPL-2.0
/// Puts the cards, the switch and QEMU together.
#pragma once

#include "card/card.hpp"
#include "fabric/switch.hpp"
#include "host/capture.hpp"
#include "host/mesh.hpp"
#include "impairment.hpp"
#include "options.hpp"
#include "qemu/attachment.hpp"

#include <list>

namespace cmxx::sim {

class Simulation : Pinned {
public:
    Simulation(Loop& loop, const Options& options);

    /// Returns QEMU's status, as `waitpid` gives it.
    int run() { return qemu_.run(); }

    /// Throws, having changed nothing, if they name a card that is not there.
    void apply(const Faults& faults);

    size_t card_count() const { return cards_.size(); }
    const Counters& card_counters(size_t card) const { return cards_.at(card).counters; }
    const Counters& fabric_counters() const { return counters_; }

private:
    /// A port's cable, and the changes to it that are still to come.
    struct Connector {
        Connector(Scheduler& scheduler, LinkEnd& card, LinkEnd& fabric);

        void schedule(const LinkFault& fault);

        Scheduler& timers;
        Cable cable;
        std::list<Timer> changes;
    };

    /// A card with all that belongs to it alone.
    struct Installation {
        Installation(Simulation& simulation, unsigned index, u64 seed);

        void apply(const Faults& faults);

        GuestMemory memory;
        Log log;
        Counters counters;
        std::mt19937_64 random;
        Impairment impairment;
        Slot slot;
        Adapter adapter;
        Card card;
        std::deque<Connector> connectors;
    };

    void install_card(const Options& options);
    void join_fabric();
    std::optional<Duration> tap(Installation& installed, const Packet& packet);
    void observe(const Packet& packet);
    void write_log(std::string_view line);

    Loop& loop_;
    Attachment qemu_;
    Owned<FILE, fclose> log_file_;
    std::optional<Capture> capture_;
    Counters counters_;
    Membership membership_;
    Switch switch_;
    std::deque<Installation> cards_;
    std::optional<Mesh> mesh_;
};

} // namespace cmxx::sim
