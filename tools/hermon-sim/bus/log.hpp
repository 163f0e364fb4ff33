// SPDX-License-Identifier: GPL-2.0
/// Says why the model refused something.
#pragma once

#include "bus/timer.hpp"

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace cmxx::sim {

/// Lines read "SOURCE: TEXT". Each format string has its own rate limit, so that a flood of one
/// complaint neither fills the disk nor hides another.
class Log : Pinned {
public:
    using Sink = std::function<void(std::string_view line)>;

    Log(const Scheduler& scheduler, std::string source, Sink sink)
        : scheduler_(scheduler), source_(std::move(source)), sink_(std::move(sink))
    {
    }

    template <class... Args> void operator()(fmt::format_string<Args...> format, Args&&... args)
    {
        if (admit(fmt::string_view(format).data()))
            write(fmt::format(format, std::forward<Args>(args)...));
    }

private:
    struct Allowance {
        Duration since;
        unsigned used;
    };

    bool admit(const char* format);
    void write(std::string_view text);

    const Scheduler& scheduler_;
    std::string source_;
    Sink sink_;
    std::map<const char*, Allowance> allowances_;
};

} // namespace cmxx::sim
