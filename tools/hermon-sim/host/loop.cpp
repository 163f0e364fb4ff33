// SPDX-License-Identifier: GPL-2.0
#include "host/loop.hpp"

#include "cmxx/error.hpp"

#include <poll.h>

#include <vector>

namespace cmxx::sim {

Watch::Watch(Loop& loop, int descriptor, std::function<void()> action)
    : loop_(loop), number_(loop.next_number_++), descriptor_(descriptor), action_(std::move(action))
{
    loop.watches_.emplace(number_, this);
}

void Loop::turn()
{
    std::vector<pollfd> polled;
    std::vector<u64> numbers;
    for (const auto& [number, watch] : watches_) {
        const short events = POLLIN | (watch->wants_to_write ? POLLOUT : 0);
        polled.push_back({.fd = watch->descriptor_, .events = events, .revents = 0});
        numbers.push_back(number);
    }

    const auto deadline = scheduler.next_deadline();
    const auto wait =
        std::lldiv(max(deadline.value_or(Duration{}) - elapsed(), {}).count(), std::nano::den);
    const timespec timeout = {.tv_sec = wait.quot, .tv_nsec = wait.rem};
    if (ppoll(polled.data(), polled.size(), deadline ? &timeout : nullptr, nullptr) < 0 &&
        errno != EINTR)
        check(-1, "cannot wait for events");

    scheduler.advance_to(elapsed());
    for (size_t index = 0; index < polled.size(); index++) {
        const auto found = watches_.find(numbers[index]);
        if (polled[index].revents && found != watches_.end())
            found->second->action_();
    }
    scheduler.run_due();
}

} // namespace cmxx::sim
