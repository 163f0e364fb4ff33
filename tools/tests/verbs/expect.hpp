// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/error.hpp"

#include <unistd.h>

#include <cstdint>

namespace cmxx::verbs {

inline void expect(bool holds, const char* what)
{
    if (!holds)
        fail("expected {}", what);
}

inline void expect_equal(uint64_t actual, uint64_t wanted, const char* what)
{
    if (actual != wanted)
        fail("{} is {:#x}, not {:#x}", what, actual, wanted);
}

/// For calls that return an error number.
inline void succeed(int error, const char* action)
{
    if (error)
        throw std::system_error(error, std::generic_category(), action);
}

/// The limit, of at least 20 s, only turns a hang into a message.
void await(const char* what, const auto& has_happened)
{
    constexpr unsigned pause_us = 500;
    for (unsigned tries = 0; !has_happened(); ++tries) {
        if (tries == 40'000)
            fail("waited in vain for {}", what);
        usleep(pause_us);
    }
}

} // namespace cmxx::verbs
