// SPDX-License-Identifier: GPL-2.0
/// Threads that use, move and destroy each other's ids. Most commands may fail; the kernel's own
/// checkers are the judge, and the counts show that there was something to judge.
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "dice.hpp"
#include "endpoint.hpp"
#include "programs.hpp"
#include "tools/cmxx/error.hpp"

namespace cmxx::ucm {
namespace {

constexpr unsigned thread_count = 4;

class Arena {
public:
    void play(Dice dice, unsigned steps)
    {
        for (unsigned step = 0; step < steps || !may_stop_; ++step) {
            if (dice.percent(70))
                react(dice, dice.among(channels_));
            else if (dice.percent(35))
                start(dice);
            else
                disturb(dice);
            // A kernel that does not preempt would otherwise run one thread for a whole tick.
            if (dice.percent(20))
                std::this_thread::yield();
        }
    }

    void allow_stop() { may_stop_ = true; }

    void print_counts() const
    {
        for (const auto& [what, times] : counts_)
            fmt::print("{}: {}\n", what, times);
    }

private:
    void count(const char* what, int error = 0)
    {
        const std::lock_guard guard(mutex_);
        ++counts_[error == ENXIO ? "ENXIO" : error ? "failed" : what];
    }

    /// The id that it displaces is destroyed, so that there are never many.
    void share(Dice& dice, const Endpoint& id)
    {
        std::unique_lock guard(mutex_);
        const Endpoint displaced = std::exchange(dice.among(ids_), id);
        guard.unlock();
        if (displaced.channel)
            count("destroy", displaced.destroy());
    }

    Endpoint any_id(Dice& dice)
    {
        const std::lock_guard guard(mutex_);
        return dice.among(ids_);
    }

    void start(Dice& dice)
    {
        Endpoint id{&dice.among(channels_)};
        const bool is_datagram = dice.percent(30);
        if (id.create(is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP))
            return;
        share(dice, id);
        const char* own = dice.pick({host::own, host::own, host::own6});
        if (dice.percent(35)) {
            const Address local = Address::ip(dice.percent(50) ? own : "::", 9100);
            count("listen", id.bind(local) ?: id.listen(1 + dice.below(3)));
        } else if (is_datagram && dice.percent(50)) {
            uint32_t group = 0;
            count("join", id.bind(Address::ip(own)) ?: id.join(Address::ip("239.1.1.1"), 1, group));
        } else {
            id.resolve(Address::ip(dice.percent(95) ? own : host::unroutable, 9100));
        }
    }

    void react(Dice& dice, const Channel& channel)
    {
        const std::optional<Event> event = channel.read_event();
        if (!event)
            return;
        count(name_of(kind_of(*event)));
        const Endpoint id{&channel, event->id};
        switch (kind_of(*event)) {
        case EventKind::addr_resolved:
            id.resolve_route();
            break;
        case EventKind::route_resolved:
            id.connect(++last_qp_number_);
            break;
        case EventKind::connect_request:
            share(dice, id);
            dice.percent(90) ? id.accept(++last_qp_number_) : id.reject();
            break;
        case EventKind::connect_response:
            id.accept();
            break;
        case EventKind::multicast_join:
            if (dice.percent(60))
                count("leave", id.leave(event->id));
            break;
        case EventKind::established:
        case EventKind::disconnected:
            if (dice.percent(70))
                id.disconnect();
            break;
        default:
            break;
        }
    }

    void disturb(Dice& dice)
    {
        Endpoint id = any_id(dice);
        if (!id.channel)
            return;
        // Others may have moved it.
        for (size_t tries = 0; tries < channels_.size() && id.query() == EINVAL; ++tries)
            id.channel = &channels_[tries];
        const uint32_t choice = dice.below(100);
        if (choice < 45) {
            count("migrate", id.migrate(dice.among(channels_)));
        } else if (choice < 60) {
            count("destroy", id.destroy());
        } else if (choice < 62) {
            id.channel->reopen();
            count("close");
        } else if (choice < 70) {
            dice.percent(50) ? id.disconnect() : id.reject();
        } else {
            count("query", id.query());
        }
    }

    std::array<Channel, 3> channels_;
    std::atomic<uint32_t> last_qp_number_ = 0x1000;
    std::atomic<bool> may_stop_ = false;
    /// Never held during a command.
    std::mutex mutex_;
    std::array<Endpoint, 48> ids_{};
    std::map<std::string, unsigned> counts_;
};

} // namespace

void run_races(uint32_t seed, unsigned steps, const std::string& meanwhile)
{
    Arena arena;
    int status = 0;
    {
        std::array<std::jthread, thread_count> threads;
        for (uint32_t index = 0; index < thread_count; ++index)
            threads[index] =
                std::jthread(&Arena::play, &arena, Dice(seed * thread_count + index), steps);
        status = system(meanwhile.c_str());
        arena.allow_stop();
    }
    if (status)
        fail("`{}` failed", meanwhile);
    arena.print_counts();
}

} // namespace cmxx::ucm
