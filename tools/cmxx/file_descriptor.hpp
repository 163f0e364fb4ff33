// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "error.hpp"

#include <unistd.h>

namespace cmxx {

/// Owns an open one, or none.
class FileDescriptor {
public:
    FileDescriptor() = default;
    explicit FileDescriptor(int number) : number_(number) {}
    /// Takes a system call's result, and throws if that failed.
    FileDescriptor(int number, const std::string& action) : number_(number)
    {
        check(number, action.c_str());
    }

    FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    FileDescriptor& operator=(FileDescriptor other) noexcept
    {
        std::swap(number_, other.number_);
        return *this;
    }

    ~FileDescriptor()
    {
        if (*this)
            close(number_);
    }

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }

private:
    int number_ = -1;
};

} // namespace cmxx
