// SPDX-License-Identifier: GPL-2.0
/// A port's counters, as perfquery and Linux's sysfs read them. IBA 16.1.
#include "fabric/agent.hpp"
#include "fabric/attributes.hpp"

namespace cmxx::sim {
namespace {

/// Wide counters, but not the ones that tell unicast from multicast.
constexpr u16 has_wide_counters = 1U << 10;

MadStatus serve_class_port_info(Query& query)
{
    auto& info = query.answer.as<ClassPortInfo>();
    info.base_version = wire::base_version;
    info.class_version = agent_class_version;
    info.capabilities = has_wide_counters;
    info.response_time = response_time;
    return MadStatus::ok;
}

/// A Set clears the counters whose bits it selects.
MadStatus serve_counters(Query& query, bool wide)
{
    const auto selection = query.given.as<CounterSelection>();
    query.answer.as<CounterSelection>() = selection;
    NodePort* port = query.port(selection.port);
    if (!port)
        return MadStatus::bad_value;

    const auto serve = [&](auto& field, u64& counter, unsigned bit) {
        if (query.is_set && selection.counters >> bit & 1)
            counter = 0;
        report_counter(field, counter);
    };
    PortCounters& counters = port->counters;
    const auto serve_traffic = [&](auto& answer, unsigned first_bit) {
        serve(answer.sent_words, counters.sent_words, first_bit);
        serve(answer.received_words, counters.received_words, first_bit + 1);
        serve(answer.sent_packets, counters.sent_packets, first_bit + 2);
        serve(answer.received_packets, counters.received_packets, first_bit + 3);
    };
    if (wide) {
        serve_traffic(query.answer.as<WideCounters>(), 0);
    } else {
        auto& answer = query.answer.as<NarrowCounters>();
        serve(answer.link_downed, counters.link_downed, 2);
        serve(answer.relay_errors, counters.relay_errors, 5);
        serve(answer.discards, counters.discards, 6);
        serve_traffic(answer, 12);
    }
    return MadStatus::ok;
}

} // namespace

MadStatus serve_performance_attribute(Query& query)
{
    switch (static_cast<PerformanceAttribute>(query.attribute)) {
    case PerformanceAttribute::class_port_info:
        return serve_class_port_info(query);
    case PerformanceAttribute::port_counters:
        return serve_counters(query, false);
    case PerformanceAttribute::wide_port_counters:
        return serve_counters(query, true);
    }
    return MadStatus::bad_attribute;
}

} // namespace cmxx::sim
