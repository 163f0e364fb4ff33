// SPDX-License-Identifier: GPL-2.0
/// Decides which of a device's operations fail.
#pragma once

#include "kernel/lock.hpp"

namespace cmxx::test {

enum class Operation : u8 {
    // A CM message needs these three, and only counts as lost when one fails.
    address_handle,
    post,
    completion,
    // Each of these two can fail as it is posted, in its completion, and at the administrator.
    path_query,
    membership,
    qp_creation,
    qp_transition,
    // An iWARP driver's calls.
    listen,
    connect,
    accept,
    reject,
};

class Faults : Pinned {
public:
    enum class Duration : u8 { once, lasting };

    /// The `nth` operation from now fails, counting from one.
    void arm(u32 nth, Duration duration)
    {
        has_struck_.store(false);
        has_done_harm_.store(false);
        lasting_.store(duration == Duration::lasting);
        begun_.store(0);
        nth_.store(nth);
    }

    void disarm() { nth_.store(0); }

    /// Whether this operation is to fail. For any context.
    bool strikes(Operation operation)
    {
        const u32 nth = nth_.load();
        const u32 place = begun_.add(1) + 1;
        if (!nth || place < nth || (place > nth && !lasting_.load()))
            return false;
        counts_[number(operation)].add(1);
        has_struck_.store(true);
        if (operation > Operation::completion)
            has_done_harm_.store(true);
        return true;
    }

    // These two are about the time since arm().
    bool has_struck() const { return has_struck_.load(); }
    /// With a fault that a retry does not hide.
    bool has_done_harm() const { return has_done_harm_.load(); }

    u32 count(Operation operation) const { return counts_[number(operation)].load(); }

private:
    Atomic<u32> nth_, begun_;
    Atomic<bool> lasting_, has_struck_, has_done_harm_;
    std::array<Atomic<u32>, number(Operation::reject) + 1> counts_;
};

} // namespace cmxx::test
