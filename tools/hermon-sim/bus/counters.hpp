// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

#include <map>
#include <string>
#include <string_view>

namespace cmxx::sim {

/// Event counts by name, such as "commands.QUERY_FW". The set of names must be bounded.
class Counters {
public:
    using Values = std::map<std::string, u64, std::less<>>;

    void add(std::string_view name, u64 amount = 1)
    {
        if (auto found = values_.find(name); found != values_.end())
            found->second += amount;
        else
            values_.emplace(name, amount);
    }

    const Values& values() const { return values_; }

private:
    Values values_;
};

} // namespace cmxx::sim
