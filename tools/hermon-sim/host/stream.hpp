// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/file_descriptor.hpp"
#include "host/loop.hpp"

#include <string>

namespace cmxx::sim {

/// A connected socket that never blocks, and always reads, so two of them cannot deadlock.
class Stream : Pinned {
public:
    struct Handlers {
        /// Gets all unconsumed input, and returns how much of its start it has dealt with, or 0
        /// to wait for more.
        std::function<size_t(std::string_view)> consume;
        std::function<void()> wrote = [] {};
        std::function<void()> closed = [] {};
    };

    Stream(Loop& loop, FileDescriptor socket, Handlers handlers);

    /// The bytes leave from the scheduler, together with those that follow soon. The caller must
    /// bound the `backlog`.
    void write(std::string_view bytes);
    size_t backlog() const { return output_.size(); }

    /// Writes and reads what can be, after waiting at most that long for input.
    void exchange(std::chrono::milliseconds patience);

    bool is_open() const { return static_cast<bool>(socket_); }
    void close();

private:
    void flush();
    void read();

    FileDescriptor socket_;
    Handlers handlers_;
    Watch watch_;
    Timer flusher_;
    std::string input_;
    std::string output_;
};

} // namespace cmxx::sim
