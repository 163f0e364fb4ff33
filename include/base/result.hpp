// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

namespace cmxx {

/// A positive errno.
struct Error {
    int code;
};

template <class T = void> class Result;

template <> class [[nodiscard]] Result<void> {
public:
    constexpr Result() = default;
    constexpr Result(Error error) : status_(-error.code) {}

    constexpr explicit operator bool() const { return status_ == 0; }
    constexpr Error error() const { return {-status_}; }
    /// Zero or a negative errno, as C callers expect.
    constexpr int status() const { return status_; }
    constexpr void take() const {}

private:
    int status_ = 0;
};

/// A value or the reason why there is none.
template <class T> class [[nodiscard]] Result : public Result<void> {
public:
    constexpr Result(T value) : value_(std::move(value)) {}
    constexpr Result(Error error) : Result<void>(error) {}

    constexpr T& operator*() { return value_; }
    constexpr T take() { return std::move(value_); }

private:
    T value_{};
};

/// The result of a C function that returns zero or a negative errno.
constexpr Result<> check(int status)
{
    return Error{-status};
}

/// Fails with `code` unless `condition` holds.
constexpr Result<> require(bool condition, int code)
{
    return Error{condition ? 0 : code};
}

/// For a failure that nobody can act on.
constexpr void ignore(const Result<>&) {}

} // namespace cmxx

/// The value of a Result; on failure, returns its error from the calling function.
#define TRY(...)                                                                                   \
    ({                                                                                             \
        auto&& tried_ = (__VA_ARGS__);                                                             \
        if (!tried_) [[unlikely]]                                                                  \
            return tried_.error();                                                                 \
        tried_.take();                                                                             \
    })
