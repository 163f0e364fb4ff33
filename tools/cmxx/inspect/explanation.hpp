// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "abi/inspection.hpp"

#include <string>

namespace cmxx::inspect {

/// They hold names as the kernel gave them, which may not be printable.
struct Explanation {
    std::string sentence;
    std::string remedy;
};

Explanation explain(const abi::Failure& failure);

} // namespace cmxx::inspect
