// SPDX-License-Identifier: GPL-2.0
/// The subnet management and performance agents of adapters and switches.
#pragma once

#include "fabric/management.hpp"
#include "fabric/node.hpp"

#include <limits>

namespace cmxx::sim {

/// A Get or a Set. A handler applies `given` if it is a Set, then fills the zeroed `answer`.
struct Query {
    /// The port that an attribute modifier names, or null. An adapter takes 0 as the arrival port.
    NodePort* port(u32 number) const;
    /// The port that has the LID, the GUIDs and the keys: on a switch, port 0.
    NodePort& end_port() const { return node.port(node.is_switch() ? 0 : arrival); }

    Node& node;
    u8 arrival;
    bool is_set;
    u16 attribute;
    u32 modifier;
    Smp given;
    Smp& answer;
    bool hide_mkey = false;
};

/// Replaces a request that came in by port `arrival` with its response. False if there is none.
bool answer(Node& node, u8 arrival, wire::Mad& mad, bool check_mkey);

/// How long an agent may take: 4.096 us << 18, about a second.
inline constexpr u8 response_time = 18;

MadStatus serve_port_info(Query& query);
MadStatus serve_performance_attribute(Query& query);

/// Sets and reports one 64-byte block of a table.
template <class T> MadStatus serve_block(Query& query, std::span<T> table, u32 block)
{
    constexpr size_t length = sizeof(Smp::data) / sizeof(T);
    using Block = std::array<BigEndian<T>, length>;
    if (block >= table.size() / length)
        return MadStatus::bad_value;
    for (size_t index = 0; T & entry : table.subspan(block * length, length)) {
        if (query.is_set)
            entry = query.given.as<Block>()[index];
        query.answer.as<Block>()[index++] = entry;
    }
    return MadStatus::ok;
}

/// Counters stop at their largest value.
template <class T> void report_counter(BigEndian<T>& field, u64 value)
{
    field = static_cast<T>(min<u64>(value, std::numeric_limits<T>::max()));
}

} // namespace cmxx::sim
