// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <utility>

namespace cmxx::transfer {

/// An open file descriptor, or none.
class File {
public:
    explicit File(int number = -1) : number_(number) {}
    File(File&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    File& operator=(File other) noexcept
    {
        std::swap(number_, other.number_);
        return *this;
    }
    ~File()
    {
        if (number_ >= 0)
            close(number_);
    }

    [[nodiscard]] int number() const { return number_; }

private:
    int number_;
};

/// Called at least once a second while a pipe or terminal keeps this side waiting.
using Meanwhile = std::function<void()>;

/// Ends the command after Ctrl-C or SIGTERM.
void stop_if_requested();

/// Or else a file that is opened later would get what is meant for a closed standard stream.
void occupy_standard_streams();

/// Opens a file that exists, which for a FIFO waits for its other end. "-" is `standard`.
File open_existing(const std::string& path, int flags, int standard);

/// Repeats a read or write that a signal interrupts, or that would block until `event`.
std::size_t persist(const std::function<ssize_t()>& call, const File& file, short event,
                    const std::string& action, const Meanwhile& meanwhile);

} // namespace cmxx::transfer
