// SPDX-License-Identifier: GPL-2.0
/// What racing threads share: channels, ids, QPs and counts.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <deque>

#include "tools/dice.hpp"
#include "endpoint.hpp"
#include "iwarp_qps.hpp"
#include "tools/cmxx/error.hpp"

namespace cmxx::ucm {

class Arena {
public:
    explicit Arena(std::vector<std::string> own_addresses) : addresses(std::move(own_addresses))
    {
        for (int index = 0; index < 4; ++index) {
            channels.emplace_back([this](Command command, int error) {
                // No kernel has anything behind get_option, so that is as far as it gets.
                const bool worked = error == (command == Command::get_option ? ENOSYS : 0);
                count(worked ? name_of(command) : error == ENXIO ? "ENXIO" : "failed");
            });
        }
        check(fcntl(blocking_channel().descriptor(), F_SETFL, 0), "making a channel block");
    }

    const Channel& blocking_channel() const { return channels.back(); }
    const Channel& polled_channel(Dice32& dice) const
    {
        return channels[dice.below(channels.size() - 1)];
    }

    void count(const char* what)
    {
        const std::lock_guard guard(mutex_);
        ++counts_[what];
    }

    void print_counts()
    {
        const std::lock_guard guard(mutex_);
        for (const auto& [what, times] : counts_)
            fmt::print("{}: {}\n", what, times);
    }

    /// The id that it displaces is destroyed, so that there are never many.
    void share(Dice32& dice, const Endpoint& id)
    {
        std::unique_lock guard(mutex_);
        Endpoint displaced = std::exchange(dice.among(ids_), id);
        guard.unlock();
        if (locate(displaced))
            displaced.destroy();
    }

    std::optional<Endpoint> any_id(Dice32& dice)
    {
        std::unique_lock guard(mutex_);
        Endpoint id = dice.among(ids_);
        guard.unlock();
        return locate(id) ? std::optional(id) : std::nullopt;
    }

    const std::vector<std::string> addresses;
    std::deque<Channel> channels;
    IwarpQps qps;
    std::atomic<uint32_t> latest_group = 0;

private:
    /// Others may have moved it.
    bool locate(Endpoint& id) const
    {
        if (!id.channel)
            return false;
        int error = id.query();
        for (size_t index = 0; error == EINVAL && index < channels.size(); ++index) {
            id.channel = &channels[index];
            error = id.query();
        }
        return error == 0 || error == ENXIO;
    }

    /// Never held during a command.
    std::mutex mutex_;
    std::array<Endpoint, 48> ids_{};
    std::map<std::string_view, unsigned> counts_;
};

} // namespace cmxx::ucm
