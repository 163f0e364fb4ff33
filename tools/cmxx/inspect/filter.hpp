// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "inspect/arguments.hpp"
#include "inspect/inspect.hpp"

#include <functional>

namespace cmxx::inspect {

/// Picks ids and failures by what they have in common.
class Filter {
public:
    /// Throws UsageError for a wrong value.
    explicit Filter(const FilterOptions& options);

    [[nodiscard]] bool admits(const abi::Subject& subject) const;

private:
    template <typename Parse, typename Match>
    void require_any(const std::vector<std::string>& typed, Parse parse, Match match);

    std::vector<std::function<bool(const abi::Subject&)>> conditions_;
};

} // namespace cmxx::inspect
