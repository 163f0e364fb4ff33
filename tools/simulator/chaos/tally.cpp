// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/tally.hpp"

namespace cmxx::simulator::chaos {
namespace {

// clang-format off
constexpr std::array incident_names{
    "loss", "duplication", "delay past a time-out", "restart", "restart with the old ids",
    "id used again", "QP used again", "QP used again within a packet's life",
    "request offered again", "stale REQ rejected", "stale REP rejected", "stale connection retired",
    "answer to a stranger", "crossed disconnects", "verb refused",
    "message for an id's earlier use taken", "connection with Linux"};
constexpr std::array shortage_names{"window", "backlog", "lobby", "orphans"};
constexpr std::array verb_names{
    "connect", "look_up", "start_over", "accept", "confirm", "reject", "acknowledge",
    "acknowledge_later", "disconnect", "confirm_disconnect", "assume_established", "answer_look_up",
    "destroy", "drop"};
/// The gaps are the events of alternate paths, which no node loads.
constexpr std::array event_names{
    "req_error", "req_received", "rep_error", "rep_received", "rtu_received", "user_established",
    "dreq_error", "dreq_received", "drep_received", "timewait_exit", "mra_received", "rej_received",
    "", "", "", "sidr_req_error", "sidr_req_received", "sidr_rep_received"};
constexpr std::array message_names{
    "REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"};
// clang-format on

template <size_t Size>
void list(const char* group, const std::array<const char*, Size>& names,
          const std::array<u64, Size>& counts, std::vector<Tally::Row>& rows)
{
    for (size_t index = 0; index < Size; ++index)
        if (*names[index])
            rows.push_back({std::string(group) + names[index], counts[index]});
}

} // namespace

const char* name_of(Incident incident)
{
    return incident_names[number(incident)];
}

const char* name_of(Shortage shortage)
{
    return shortage_names[number(shortage)];
}

const char* name_of(Verb verb)
{
    return verb_names[number(verb)];
}

const char* name_of(Event event)
{
    return event_names[number(event)];
}

const char* name_of(Attribute attribute)
{
    return message_names[index_of(attribute)];
}

std::vector<Tally::Row> Tally::rows() const
{
    std::vector<Row> rows;
    list("verb ", verb_names, verbs_, rows);
    list("sent ", message_names, messages_, rows);
    list("event ", event_names, events_, rows);
    list("no room in ", shortage_names, shortages_, rows);
    list("", incident_names, incidents_, rows);
    return rows;
}

} // namespace cmxx::simulator::chaos
