// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/error.hpp"

#include <unistd.h>

namespace cmxx::sim {

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    /// Takes a system call's result, and throws if that failed.
    Descriptor(int number, const std::string& action) : number_(number)
    {
        check(number, action.c_str());
    }

    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor other) noexcept
    {
        std::swap(number_, other.number_);
        return *this;
    }

    ~Descriptor()
    {
        if (*this)
            close(number_);
    }

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }

private:
    int number_ = -1;
};

} // namespace cmxx::sim
