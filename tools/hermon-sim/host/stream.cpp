// SPDX-License-Identifier: GPL-2.0
#include "host/stream.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace cmxx::sim {
namespace {

/// Also the longest message.
constexpr size_t read_size = 1 << 16;

bool would_block()
{
    return errno == EAGAIN || errno == EINTR;
}

} // namespace

Stream::Stream(Loop& loop, FileDescriptor socket, Handlers handlers)
    : socket_(std::move(socket)), handlers_(std::move(handlers)),
      watch_(loop, socket_.get(), [this] { exchange({}); }),
      flusher_(loop.scheduler, [this] { flush(); })
{
}

void Stream::write(std::string_view bytes)
{
    if (!is_open())
        return;
    output_ += bytes;
    if (!flusher_.pending() && !watch_.wants_to_write)
        flusher_.start();
}

void Stream::exchange(std::chrono::milliseconds patience)
{
    flush();
    if (pollfd polled = {.fd = socket_.get(), .events = POLLIN, .revents = 0}; patience.count())
        poll(&polled, 1, patience.count());
    read();
}

void Stream::close()
{
    if (!is_open())
        return;
    watch_.stop();
    socket_ = {};
    output_.clear();
    handlers_.closed();
}

void Stream::flush()
{
    if (output_.empty())
        return;
    const ssize_t sent =
        send(socket_.get(), output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && !would_block())
        return close();
    output_.erase(0, max(sent, 0));
    watch_.wants_to_write = !output_.empty();
    if (sent > 0)
        handlers_.wrote();
}

void Stream::read()
{
    if (!is_open())
        return;
    std::array<char, read_size> buffer;
    const ssize_t received = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (received < 0 && would_block())
        return;
    if (received <= 0)
        return close();

    input_.append(buffer.data(), received);
    size_t done = 0;
    while (is_open() && done < input_.size()) {
        const size_t consumed = handlers_.consume(std::string_view(input_).substr(done));
        if (!consumed)
            break;
        done += consumed;
    }
    input_.erase(0, done);
    if (input_.size() > read_size)
        close();
}

} // namespace cmxx::sim
