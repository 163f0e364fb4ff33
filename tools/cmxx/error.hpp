// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace cmxx {

/// Ends the command with one line that names the cause.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args)
{
    throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// A wrong command line.
struct UsageError : std::runtime_error {
    using runtime_error::runtime_error;
};

/// For calls that return a negative number and set errno.
inline void check(long result, const char* action)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), action);
}

/// For calls that return null and set errno.
template <typename T> T* check(T* result, const char* action)
{
    check(result ? 0 : -1, action);
    return result;
}

} // namespace cmxx
