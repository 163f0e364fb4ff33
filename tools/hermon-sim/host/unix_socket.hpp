// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmxx/file_descriptor.hpp"
#include "host/loop.hpp"

#include <filesystem>

namespace cmxx::sim {

struct SocketPair {
    SocketPair();

    FileDescriptor near;
    FileDescriptor far;
};

/// Empty if nobody listens there.
FileDescriptor connect_to(const std::filesystem::path& path);

/// Replaces a socket that nobody listens on, and removes its own at the end.
class Listener : Pinned {
public:
    Listener(Loop& loop, std::filesystem::path path, std::function<void(FileDescriptor)> accepted);
    ~Listener();

private:
    std::filesystem::path path_;
    FileDescriptor socket_;
    Watch watch_;
};

} // namespace cmxx::sim
