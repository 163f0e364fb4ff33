// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "file_descriptor.hpp"

#include <functional>
#include <string>

namespace cmxx::transfer {

/// Called at least once a second while a pipe or terminal keeps this side waiting.
using Meanwhile = std::function<void()>;

/// Ends the command after Ctrl-C or SIGTERM.
void stop_if_requested();

/// Or else a file that is opened later would get what is meant for a closed standard stream.
void occupy_standard_streams();

/// Opens a file that exists, which for a FIFO waits for its other end. "-" is `standard`.
FileDescriptor open_existing(const std::string& path, int flags, int standard);

/// Repeats a read or write that a signal interrupts, or that would block until `event`.
std::size_t persist(const std::function<ssize_t()>& call, const FileDescriptor& file, short event,
                    const std::string& action, const Meanwhile& meanwhile);

} // namespace cmxx::transfer
