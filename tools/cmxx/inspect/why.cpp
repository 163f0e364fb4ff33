// SPDX-License-Identifier: GPL-2.0
#include "error.hpp"
#include "inspect/causes.hpp"
#include "inspect/explanation.hpp"
#include "inspect/filter.hpp"
#include "inspect/json.hpp"
#include "inspect/kernel.hpp"
#include "inspect/names.hpp"
#include "inspect/output.hpp"
#include "text.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>

namespace cmxx::inspect {
namespace {

using abi::Failure;
/// With room for a newer kernel's.
using Causes = std::bitset<256>;

Causes wanted_causes(const std::vector<std::string>& slugs)
{
    Causes wanted;
    for (const std::string& typed : slugs) {
        unsigned cause = 0;
        while (!is_same_name(typed, slug_of(static_cast<abi::Cause>(cause)))) {
            if (++cause == wanted.size())
                throw UsageError(fmt::format("no cause is called '{}'", printable(typed)));
        }
        wanted.set(cause);
    }
    return wanted.any() ? wanted : wanted.set();
}

/// Who and where, which the sentence may leave out.
std::string circumstances(const Failure& failure)
{
    std::string text = slug_of(failure.cause);
    if (failure.owner.kind != abi::Owner::Kind::nobody)
        text += ", " + name_of(failure.owner);
    if (failure.local.family)
        text += ", at " + name_of(failure.local);
    if (const std::string_view device = text_in(failure.device); !device.empty())
        text += " on " + port_name(device, failure.port);
    if (failure.count > 1) {
        text += fmt::format(", {} times in {}", failure.count,
                            duration_in_words(failure.first_ago - failure.last_ago));
    }
    return text;
}

void print_failure(const Failure& failure, Time now)
{
    const Time when = now - std::chrono::microseconds(failure.last_ago);
    const auto [sentence, remedy] = explain(failure);
    fmt::print("{:%F %T}  {}\n    {}\n    {}\n", fmt::localtime(Time::clock::to_time_t(when)),
               paint(Colour::strong, printable(sentence)),
               paint(Colour::faint, printable(circumstances(failure))), printable(remedy));
}

} // namespace

void run_why(const Options& options)
{
    begin_output();
    const Filter filter(options.filter);
    const Causes causes = wanted_causes(options.causes);
    const u64 since = options.since ? parse_duration(*options.since) : UINT64_MAX;

    const Time now = Time::clock::now();
    bool any = false;
    auto failures = records<Failure>(abi::Command::failures, [&](const Failure& failure) {
        any = true;
        return failure.last_ago <= since && causes[number(failure.cause)] && filter.admits(failure);
    });
    std::ranges::stable_sort(failures, std::greater(), &Failure::last_ago);
    if (options.last && failures.size() > *options.last)
        failures.erase(failures.begin(), failures.end() - *options.last);

    if (options.json) {
        print_json(failures, now);
    } else if (failures.empty()) {
        note(fmt::format("{}{}", any ? "No failure matches." : "No failures are recorded.",
                         geteuid() ? " Those of other users and of the kernel need sudo." : ""));
    } else {
        for (const Failure& failure : failures)
            print_failure(failure, now);
    }
    flush_output();
}

} // namespace cmxx::inspect
