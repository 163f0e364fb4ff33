// SPDX-License-Identifier: GPL-2.0
/// How processes form one fabric: each one's switch has a trunk to each other's, so none is
/// special and any may leave. They find each other's sockets in a directory.
#pragma once

#include "host/trunk.hpp"
#include "host/unix_socket.hpp"

#include <list>

namespace cmxx::sim {

/// A member's number, which is its own until the process ends.
struct Membership {
    static constexpr u8 limit = 16;

    /// Takes the lowest free number unless one is `wanted`. Without a directory, any is free.
    Membership(std::filesystem::path directory, std::optional<u8> wanted);

    std::filesystem::path directory;
    u8 member = 0;
    FileDescriptor lock;
};

class Mesh : Pinned {
public:
    Mesh(const Membership& membership, Trunk::Home home);

private:
    void add(FileDescriptor socket);

    Trunk::Home home_;
    std::optional<Listener> listener_;
    std::list<Trunk> trunks_;
};

} // namespace cmxx::sim
