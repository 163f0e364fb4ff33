// SPDX-License-Identifier: GPL-2.0
#include "inspect/json.hpp"

#include "inspect/causes.hpp"
#include "inspect/explanation.hpp"
#include "inspect/names.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

namespace cmxx::inspect {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can speak to a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& value, int indent = -1)
{
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

/// One element a line, and only one in memory.
void print_array(const auto& items, const auto& describe)
{
    Json object = Json::object();
    const char* separator = "";
    fmt::print("[");
    for (const auto& item : items) {
        describe(item, object);
        fmt::print("{}\n{}", std::exchange(separator, ","), text_of(object));
    }
    fmt::print("\n]\n");
}

Json null_unless(bool known, const auto& value)
{
    return known ? Json(value) : Json();
}

Json null_if_empty(std::string_view text)
{
    return null_unless(!text.empty(), text);
}

Json null_if_none(const auto& value)
{
    return value ? Json(*value) : Json();
}

void describe(const abi::Subject& subject, Json& object)
{
    const abi::Owner& owner = subject.owner;
    const bool is_process = owner.kind == abi::Owner::Kind::process;
    object["state"] = name_of(subject.phase);
    object["family"] = null_if_empty(family_name(subject));
    object["port_space"] = port_space_name(subject.port_space);
    object["local_address"] = null_unless(subject.local.family, host_of(subject.local));
    object["local_port"] = null_unless(subject.local.family, subject.local.port);
    object["peer_address"] = null_unless(subject.remote.family, host_of(subject.remote));
    object["peer_port"] = null_unless(subject.remote.family, subject.remote.port);
    object["transport"] = name_of(subject.transport);
    object["device"] = null_if_empty(text_in(subject.device));
    object["device_port"] = null_unless(subject.port, subject.port);
    object["interface"] = null_if_empty(text_in(subject.interface));
    object["passive"] = subject.passive;
    object["datagram"] = subject.datagram;
    object["retries"] = null_if_none(retries_of(subject));
    object["process"] = null_if_empty(text_in(owner.name));
    object["kernel"] = owner.kind == abi::Owner::Kind::kernel;
    object["pid"] = null_unless(is_process && owner.pid, owner.pid);
    object["uid"] = null_unless(is_process, owner.uid);
}

std::string timestamp(Time now, u64 microseconds_ago)
{
    using namespace std::chrono;
    const Time when = now - microseconds(microseconds_ago);
    return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(Time::clock::to_time_t(when)),
                       floor<milliseconds>(when - floor<seconds>(when)).count());
}

Json as_json(const std::optional<Build>& build)
{
    if (!build)
        return {};
    Json object = {{"maker", name_of(build->maker)}, {"version", null_if_empty(build->version)}};
    if (!build->path.empty())
        object["path"] = build->path;
    return object;
}

Json as_json(const Device& device)
{
    Json ports = Json::array();
    for (const Port& port : device.ports) {
        Json interfaces = Json::array();
        for (const auto& [name, is_up, mtu, addresses] : port.interfaces) {
            interfaces.push_back(
                {{"name", name}, {"up", is_up}, {"mtu", mtu}, {"addresses", addresses}});
        }
        ports.push_back({{"port", port.number},
                         {"transport", name_of(port.transport)},
                         {"state", name_of(port.state)},
                         {"interfaces", interfaces}});
    }
    return {{"name", device.name}, {"ports", ports}};
}

/// The counts that are not zero, or with a `microseconds` their rates.
Json as_json(const Counts& counts, std::optional<u64> microseconds = {})
{
    Json object = Json::object();
    for (const auto& [slug, count] : counts) {
        if (count)
            object[slug] = microseconds ? Json(per_second(count, *microseconds)) : Json(count);
    }
    return object;
}

Json connect_times(const TransportCounts& counts)
{
    const auto& times = counts.traffic.connect_times;
    Json object = {{"count", counts.timed_connects()},
                   {"sum_seconds", seconds_in(counts.traffic.connect_time_sum)}};
    for (const unsigned percent : shown_percentiles) {
        const auto bound = counts.percentile(percent);
        object[fmt::format("p{}_seconds", percent)] = bound ? Json(seconds_in(*bound)) : Json();
    }
    Json& buckets = object["buckets"] = Json::array();
    for (std::size_t bucket = 0; bucket < times.size(); ++bucket) {
        const double bound = seconds_in(abi::connect_time_bound(bucket));
        if (times[bucket]) {
            buckets.push_back({{"up_to_seconds", null_unless(bucket + 1 < times.size(), bound)},
                               {"count", times[bucket]}});
        }
    }
    return object;
}

Json as_json(const TransportCounts& counts, const TransportCounts& recent, u64 microseconds)
{
    Json object;
    Json rates;
    for (const Total& total : totals) {
        object[total.slug] = counts.traffic.*total.member;
        rates[total.slug] = per_second(recent.traffic.*total.member, microseconds);
    }
    object["rejects_received"] = as_json(counts.rejects);
    rates["rejects_received"] = as_json(recent.rejects, microseconds);
    object["failures"] = as_json(counts.failures);
    rates["failures"] = as_json(recent.failures, microseconds);
    object["connect_time"] = connect_times(counts);
    object["per_second"] = rates;
    return object;
}

} // namespace

void print_json(const Setup& setup, const std::vector<Finding>& findings, bool healthy)
{
    Json object = {{"healthy", healthy},
                   {"kernel", setup.modules.kernel_release},
                   {"modules", Json::object()},
                   {"devices", Json::array()},
                   {"findings", Json::array()}};
    for (const auto& [name, loaded, installed] : setup.modules.manager)
        object["modules"][name] = {{"loaded", as_json(loaded)}, {"installed", as_json(installed)}};
    for (const Device& device : setup.devices)
        object["devices"].push_back(as_json(device));
    for (const auto& [severity, slug, text, remedy] : findings) {
        object["findings"].push_back(
            {{"severity", severity == Finding::Severity::problem ? "problem" : "note"},
             {"finding", slug},
             {"message", text},
             {"remedy", remedy}});
    }
    fmt::print("{}\n", text_of(object, 2));
}

void print_json(const std::vector<const abi::Id*>& ids)
{
    print_array(ids, [](const abi::Id* id, Json& object) {
        describe(*id, object);
        object["age_seconds"] = seconds_in(id->age);
        object["qp_number"] = null_unless(id->qp_number, id->qp_number);
        object["backlog"] = null_unless(id->backlog, id->backlog);
        object["pending"] = null_unless(id->backlog, id->pending);
    });
}

void print_json(const std::deque<abi::Failure>& failures, Time now)
{
    print_array(failures, [&](const abi::Failure& failure, Json& object) {
        const auto [sentence, remedy] = explain(failure);
        object["time"] = timestamp(now, failure.last_ago);
        object["cause"] = slug_of(failure.cause);
        object["message"] = sentence;
        object["remedy"] = remedy;
        object["count"] = failure.count;
        object["first_time"] = timestamp(now, failure.first_ago);
        object["call"] = null_unless(failure.call != abi::Call::none, name_of(failure.call));
        object["status"] = failure.status;
        object["waited_seconds"] = seconds_in(failure.waited);
        describe(failure, object);
    });
}

void print_json(const Snapshot& all, const Snapshot& recent)
{
    Json object = {{"counted_seconds", seconds_in(all.counted_for)},
                   {"interval_seconds", seconds_in(recent.counted_for)},
                   {"transports", Json::object()},
                   {"ports", Json::array()}};
    for (const auto& [transport, counts] : all.transports) {
        object["transports"][name_of(transport)] =
            as_json(counts, recent.transports.at(transport), recent.counted_for);
    }
    for (std::size_t index = 0; index < all.ports.size(); ++index) {
        const PortCounters& port = all.ports[index];
        const PortCounters& lately = recent.ports[index];
        object["ports"].push_back(
            {{"device", port.device},
             {"port", port.port},
             {"retransmissions", as_json(port.retransmissions)},
             {"drops", as_json(port.drops)},
             {"per_second",
              {{"retransmissions", as_json(lately.retransmissions, recent.counted_for)},
               {"drops", as_json(lately.drops, recent.counted_for)}}}});
    }
    fmt::print("{}\n", text_of(object));
}

} // namespace cmxx::inspect
