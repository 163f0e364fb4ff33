// SPDX-License-Identifier: GPL-2.0
#include "host/mesh.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace cmxx::sim {
namespace {

/// Leaves room for connections that have not yet said who they are.
constexpr size_t most_trunks = size_t{4} * Membership::limit;

FileDescriptor open_lock(const std::filesystem::path& path)
{
    return {open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666),
            "cannot open " + path.native()};
}

} // namespace

Membership::Membership(std::filesystem::path where, std::optional<u8> wanted)
    : directory(std::move(where)), member(wanted.value_or(0))
{
    if (directory.empty())
        return;
    if (mkdir(directory.c_str(), 0700) < 0 && errno != EEXIST)
        check(-1, ("cannot make the directory " + directory.native()).c_str());
    for (; member < limit; member++) {
        lock = open_lock(directory / fmt::format("{}.lock", member));
        if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
            return;
        if (wanted)
            fail("the fabric in {} already has a member {}", directory.native(), member);
    }
    fail("the fabric in {} is full: it has {} members", directory.native(), limit);
}

Mesh::Mesh(const Membership& membership, Trunk::Home home) : home_(std::move(home))
{
    const auto socket_of = [&](u8 member) {
        return membership.directory / fmt::format("{}.socket", member);
    };

    // Joining one at a time gives each pair exactly one trunk.
    const FileDescriptor turn = open_lock(membership.directory / "join.lock");
    check(flock(turn.get(), LOCK_EX), "cannot lock the fabric");
    for (u8 member = 0; member < Membership::limit; member++)
        if (FileDescriptor socket = connect_to(socket_of(member)))
            add(std::move(socket));
    listener_.emplace(home_.loop, socket_of(membership.member), std::bind_front(&Mesh::add, this));
}

void Mesh::add(FileDescriptor socket)
{
    trunks_.remove_if([](const Trunk& trunk) { return !trunk.is_open(); });
    if (trunks_.size() < most_trunks)
        trunks_.emplace_back(home_, std::move(socket));
}

} // namespace cmxx::sim
