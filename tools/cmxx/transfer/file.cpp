// SPDX-License-Identifier: GPL-2.0
#include "transfer/file.hpp"

#include "error.hpp"
#include "signals.hpp"

#include <fcntl.h>
#include <poll.h>

namespace cmxx::transfer {

void stop_if_requested()
{
    if (stop_requested())
        fail("interrupted");
}

void occupy_standard_streams()
{
    // The wrong way round, so that using one still fails.
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (fcntl(number, F_GETFD) < 0)
            check(open("/dev/null", number ? O_RDONLY : O_WRONLY), "cannot open /dev/null");
}

FileDescriptor open_existing(const std::string& path, int flags, int standard)
{
    const std::string action = fmt::format("cannot open '{}'", path);
    int number = -1;
    do {
        stop_if_requested();
        number = path == "-" ? dup(standard) : open(path.c_str(), flags | O_NOCTTY);
    } while (number < 0 && errno == EINTR);
    check(number, action.c_str());
    return FileDescriptor(number);
}

std::size_t persist(const std::function<ssize_t()>& call, const FileDescriptor& file, short event,
                    const std::string& action, const Meanwhile& meanwhile)
{
    for (;;) {
        const ssize_t result = call();
        if (result >= 0)
            return result;
        if (errno == EAGAIN) {
            pollfd ready = {.fd = file.get(), .events = event, .revents = 0};
            poll(&ready, 1, -1);
        } else if (errno != EINTR) {
            check(result, action.c_str());
        }
        meanwhile();
    }
}

} // namespace cmxx::transfer
