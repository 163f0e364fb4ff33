// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "host/descriptor.hpp"
#include "host/loop.hpp"

#include <filesystem>

namespace cmxx::sim {

struct SocketPair {
    SocketPair();

    Descriptor near;
    Descriptor far;
};

/// Empty if nobody listens there.
Descriptor connect_to(const std::filesystem::path& path);

/// Replaces a socket that nobody listens on, and removes its own at the end.
class Listener : Pinned {
public:
    Listener(Loop& loop, std::filesystem::path path, std::function<void(Descriptor)> accepted);
    ~Listener();

private:
    std::filesystem::path path_;
    Descriptor socket_;
    Watch watch_;
};

} // namespace cmxx::sim
