// SPDX-License-Identifier: GPL-2.0
#include "error.hpp"
#include "inspect/filter.hpp"
#include "inspect/json.hpp"
#include "inspect/kernel.hpp"
#include "inspect/names.hpp"
#include "inspect/output.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

namespace cmxx::inspect {
namespace {

using abi::Phase;
/// With room for a newer kernel's.
using Phases = std::bitset<256>;

bool is_connecting(Phase phase)
{
    return phase >= Phase::resolving_address && phase <= Phase::accepted &&
           phase != Phase::listening;
}

/// Also takes the words that ss has for them.
bool is_called(Phase phase, const std::string& typed)
{
    const auto is = [&](std::string_view name) { return is_same_name(typed, name); };
    return is(name_of(phase)) || is("all") || (is("connecting") && is_connecting(phase)) ||
           (is("listen") && phase == Phase::listening) ||
           ((is("estab") || is("connected")) && phase == Phase::established);
}

Phases wanted_phases(const Options& options)
{
    Phases wanted;
    wanted[number(Phase::listening)] = options.listening;
    for (const std::string& typed : options.states) {
        Phases named;
        for (unsigned phase = 0; phase < named.size(); ++phase)
            named[phase] = is_called(static_cast<Phase>(phase), typed);
        if (named.none())
            throw UsageError(fmt::format("no state is called '{}'", printable(typed)));
        wanted |= named;
    }
    return wanted.any() ? wanted : wanted.set();
}

/// Listeners first, and then each side's ids by their ports.
void sort(std::vector<const abi::Id*>& ids)
{
    const auto key = [](const abi::Id* id) {
        return std::tuple(id->phase != Phase::listening, !id->passive, id->local.port,
                          id->remote.port, id->local.host, id->remote.host);
    };
    std::ranges::sort(ids, {}, key);
}

Colour colour_of(Phase phase)
{
    if (one_of(phase, Phase::listening, Phase::established))
        return Colour::good;
    if (one_of(phase, Phase::failed, Phase::device_removed))
        return Colour::bad;
    return is_connecting(phase) ? Colour::notice : Colour::plain;
}

void print_table(const std::vector<const abi::Id*>& ids, bool with_headings)
{
    Table table(
        {"STATE", "SPACE", "LOCAL", "PEER", "DEVICE", "AGE", "RETRIES", "BACKLOG", "PROCESS"});
    for (const abi::Id* id : ids) {
        const auto retries = retries_of(*id);
        const std::string_view device = text_in(id->device);
        std::string age = duration_in_words(id->age);
        std::erase(age, ' '); // A script may split the line at spaces.
        table.add({name_of(id->phase), port_space_name(id->port_space), name_of(id->local),
                   name_of(id->remote), device.empty() ? "*" : port_name(device, id->port), age,
                   retries ? fmt::to_string(*retries) : "-",
                   id->backlog ? fmt::format("{}/{}", id->pending, id->backlog) : "-",
                   name_of(id->owner)},
                  colour_of(id->phase));
    }
    table.print(with_headings);
}

} // namespace

void run_list(const Options& options)
{
    begin_output();
    const Filter filter(options.filter);
    const Phases phases = wanted_phases(options);
    bool any_hidden = false;
    const auto ids = records<abi::Id>(abi::Command::ids, [&](const abi::Id& id) {
        any_hidden = any_hidden || is_hidden(id.owner);
        return phases[number(id.phase)] && filter.admits(id);
    });

    std::vector<const abi::Id*> sorted;
    sorted.reserve(ids.size());
    for (const abi::Id& id : ids)
        sorted.push_back(&id);
    sort(sorted);
    if (options.json)
        print_json(sorted);
    else
        print_table(sorted, !options.no_header);
    flush_output();
    if (!options.json && ids.empty() && any_hidden && !options.filter.processes.empty())
        note("No id matches. Finding those of other users' processes needs sudo.");
}

} // namespace cmxx::inspect
