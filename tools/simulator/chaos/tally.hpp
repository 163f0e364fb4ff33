// SPDX-License-Identifier: GPL-2.0
/// What the runs have reached, so that a passing run is known to have tried something.
#pragma once

#include <string>

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator::chaos {

enum class Incident : u8 {
    loss,
    duplication,
    delay_past_timeout,
    restart,
    restart_with_old_ids,
    id_used_again,
    qp_used_again,
    qp_used_again_early,
    request_offered_again,
    stale_request,
    stale_reply,
    stale_connection_retired,
    answer_to_stranger,
    crossed_disconnects,
    verb_refused,
    message_of_older_id_taken,
    connection_with_linux,
};

const char* name_of(Incident incident);
const char* name_of(Shortage shortage);
const char* name_of(Verb verb);
const char* name_of(Event event);
const char* name_of(Attribute attribute);

class Tally {
public:
    struct Row {
        std::string name;
        u64 count;
    };

    void add(Incident incident) { ++incidents_[number(incident)]; }
    void add(Shortage shortage) { ++shortages_[number(shortage)]; }
    void add(Verb verb) { ++verbs_[number(verb)]; }
    void add(Event event) { ++events_[number(event)]; }
    void add(Attribute attribute) { ++messages_[index_of(attribute)]; }

    /// Every kind that the model can reach.
    std::vector<Row> rows() const;

private:
    std::array<u64, number(Incident::connection_with_linux) + 1> incidents_{};
    std::array<u64, number(Shortage::orphans) + 1> shortages_{};
    std::array<u64, number(Verb::drop) + 1> verbs_{};
    std::array<u64, number(Event::none)> events_{};
    std::array<u64, index_of(Attribute::sidr_rep) + 1> messages_{};
};

} // namespace cmxx::simulator::chaos
