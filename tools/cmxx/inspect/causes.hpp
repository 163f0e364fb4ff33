// SPDX-License-Identifier: GPL-2.0
// The words for each cause of failure.
#pragma once

#include "abi/causes.hpp"

#include <string>

namespace cmxx::inspect {

/// explain() fills in the names in braces.
struct Wording {
    abi::Cause cause;
    const char* slug;
    const char* sentence;
    const char* remedy;
};

/// These two also take a cause that only a newer kernel knows.
const Wording& wording_of(abi::Cause cause);
/// Stable, for programs.
std::string slug_of(abi::Cause cause);

} // namespace cmxx::inspect
