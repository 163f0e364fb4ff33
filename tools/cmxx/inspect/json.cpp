// SPDX-License-Identifier: GPL-2.0
#include "inspect/json.hpp"

#include "inspect/causes.hpp"
#include "inspect/explanation.hpp"
#include "inspect/names.hpp"

#include <fmt/chrono.h>
#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include <unordered_map>

namespace cmxx::inspect {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can speak to a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& value, int indent = -1)
{
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

Json null_unless(bool known, const auto& value)
{
    return known ? Json(value) : Json();
}

/// An array of flat objects, printed one a line. Making a Json of each is too slow.
class Rows {
public:
    /// For a value that fmt prints as JSON, such as a number.
    void add(std::string_view key, const auto& value, bool known = true)
    {
        row_.push_back(row_.size() ? ',' : '{');
        if (known)
            fmt::format_to(fmt::appender(row_), FMT_COMPILE("\"{}\":{}"), key, value);
        else
            fmt::format_to(fmt::appender(row_), FMT_COMPILE("\"{}\":null"), key);
    }

    /// Null if it is empty. Most texts come again and again, so each is encoded once.
    void add_text(std::string_view key, std::string_view text)
    {
        const auto [entry, is_new] = encoded_.try_emplace(std::string(text));
        if (is_new)
            entry->second = text_of(null_unless(!text.empty(), text));
        add(key, entry->second);
    }

    void end_row()
    {
        fmt::print("{}\n{}}}", std::exchange(is_first_, false) ? '[' : ',',
                   std::string_view(row_.data(), row_.size()));
        row_.clear();
    }

    void end() const { fmt::print("{}\n]\n", is_first_ ? "[" : ""); }

private:
    fmt::memory_buffer row_;
    bool is_first_ = true;
    std::unordered_map<std::string, std::string> encoded_;
};

void describe(const abi::Subject& subject, Rows& rows)
{
    const abi::Owner& owner = subject.owner;
    const bool is_process = owner.kind == abi::Owner::Kind::process;
    const auto retries = retries_of(subject);
    rows.add_text("state", name_of(subject.phase));
    rows.add_text("family", family_name(subject));
    rows.add_text("port_space", port_space_name(subject.port_space));
    rows.add_text("local_address", subject.local.family ? host_of(subject.local) : "");
    rows.add("local_port", subject.local.port, subject.local.family);
    rows.add_text("peer_address", subject.remote.family ? host_of(subject.remote) : "");
    rows.add("peer_port", subject.remote.port, subject.remote.family);
    rows.add_text("transport", name_of(subject.transport));
    rows.add_text("device", text_in(subject.device));
    rows.add("device_port", subject.port, subject.port);
    rows.add_text("interface", text_in(subject.interface));
    rows.add("passive", subject.passive);
    rows.add("datagram", subject.datagram);
    rows.add("retries", retries.value_or(0), retries.has_value());
    rows.add_text("process", text_in(owner.name));
    rows.add("kernel", owner.kind == abi::Owner::Kind::kernel);
    rows.add("pid", owner.pid, is_process && owner.pid);
    rows.add("uid", owner.uid, is_process);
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
    Json object = {{"maker", name_of(build->maker)},
                   {"version", null_unless(!build->version.empty(), build->version)}};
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
    object["connect_time"] = connect_times(recent);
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
    Rows rows;
    for (const abi::Id* id : ids) {
        describe(*id, rows);
        rows.add("age_seconds", seconds_in(id->age));
        rows.add("qp_number", id->qp_number, id->qp_number);
        rows.add("backlog", id->backlog, id->backlog);
        rows.add("pending", id->pending, id->backlog);
        rows.end_row();
    }
    rows.end();
}

void print_json(const std::deque<abi::Failure>& failures, Time now)
{
    Rows rows;
    for (const abi::Failure& failure : failures) {
        const auto [sentence, remedy] = explain(failure);
        rows.add_text("time", timestamp(now, failure.last_ago));
        rows.add_text("cause", slug_of(failure.cause));
        rows.add_text("message", sentence);
        rows.add_text("remedy", remedy);
        rows.add("count", failure.count);
        rows.add_text("first_time", timestamp(now, failure.first_ago));
        rows.add_text("call", failure.call == abi::Call::none ? "" : name_of(failure.call));
        rows.add("status", failure.status);
        rows.add("waited_seconds", seconds_in(failure.waited));
        describe(failure, rows);
        rows.end_row();
    }
    rows.end();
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
        Json rates;
        if (!recent.ports.empty()) {
            const PortCounters& lately = recent.ports[index];
            rates["retransmissions"] = as_json(lately.retransmissions, recent.counted_for);
            rates["drops"] = as_json(lately.drops, recent.counted_for);
        }
        object["ports"].push_back({{"device", port.device},
                                   {"port", port.port},
                                   {"retransmissions", as_json(port.retransmissions)},
                                   {"drops", as_json(port.drops)},
                                   {"per_second", rates}});
    }
    fmt::print("{}\n", text_of(object));
}

} // namespace cmxx::inspect
