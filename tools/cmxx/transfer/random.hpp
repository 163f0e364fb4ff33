// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "error.hpp"

#include <unistd.h>

#include <cstdint>

namespace cmxx::transfer {

inline std::uint64_t random_number()
{
    std::uint64_t number = 0;
    check(getentropy(&number, sizeof(number)), "cannot get a random number");
    return number;
}

} // namespace cmxx::transfer
