// SPDX-License-Identifier: GPL-2.0
/// The one thread's event loop.
#pragma once

#include "bus/timer.hpp"

namespace cmxx::sim {

class Watch;

class Loop : Pinned {
public:
    /// Waits for a descriptor or a timer, and runs what is ready.
    void turn();

    Scheduler scheduler;

private:
    friend Watch;

    Duration elapsed() const { return std::chrono::steady_clock::now() - started_; }

    std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
    /// Numbers are never reused, so an action can end any watch.
    std::map<u64, Watch*> watches_;
    u64 next_number_ = 0;
};

/// Runs an action whenever a descriptor is readable or has hung up.
class Watch : Pinned {
public:
    Watch(Loop& loop, int descriptor, std::function<void()> action);
    ~Watch() { stop(); }

    void stop() { loop_.watches_.erase(number_); }

    /// Also whenever it is writable.
    bool wants_to_write = false;

private:
    friend Loop;

    Loop& loop_;
    u64 number_;
    int descriptor_;
    std::function<void()> action_;
};

} // namespace cmxx::sim
