// SPDX-License-Identifier: GPL-2.0
#include "host/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace cmxx::sim {
namespace {

FileDescriptor new_socket()
{
    return {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot make a socket"};
}

/// Calls `connect` or `bind`.
int at_path(auto call, const FileDescriptor& socket, const std::filesystem::path& path)
{
    sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
    if (path.native().size() >= sizeof address.sun_path)
        fail("{} is too long for a socket: the limit is {} bytes", path.native(),
             sizeof address.sun_path - 1);
    path.native().copy(address.sun_path, sizeof address.sun_path);
    return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

FileDescriptor listen_on(const std::filesystem::path& path)
{
    if (!connect_to(path) && std::filesystem::is_socket(path))
        std::filesystem::remove(path);
    const std::string action = "cannot listen on " + path.native();
    FileDescriptor socket = new_socket();
    check(at_path(bind, socket, path), action.c_str());
    check(listen(socket.get(), SOMAXCONN), action.c_str());
    return socket;
}

} // namespace

SocketPair::SocketPair()
{
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make sockets");
    near = FileDescriptor(ends[0]);
    far = FileDescriptor(ends[1]);
}

FileDescriptor connect_to(const std::filesystem::path& path)
{
    FileDescriptor socket = new_socket();
    if (at_path(connect, socket, path) < 0)
        return {};
    return socket;
}

Listener::Listener(Loop& loop, std::filesystem::path path,
                   std::function<void(FileDescriptor)> accepted)
    : path_(std::move(path)), socket_(listen_on(path_)),
      watch_(loop, socket_.get(), [this, accepted = std::move(accepted)] {
          if (FileDescriptor client{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
              accepted(std::move(client));
      })
{
}

Listener::~Listener()
{
    unlink(path_.c_str());
}

} // namespace cmxx::sim
