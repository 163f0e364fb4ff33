// SPDX-License-Identifier: GPL-2.0
/// Virtual time.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <vector>

#include "mad/proto/time.hpp"

namespace cmxx::simulator {

using proto::Micros;
using proto::millisecond;
using proto::never;
using proto::second;

class Timeline {
public:
    Micros now() const { return now_; }

    /// Actions for the same time run in the order in which they were added.
    void at(Micros time, std::function<void()> action)
    {
        heap_.push_back({max(time, now_), added_++, std::move(action)});
        std::ranges::push_heap(heap_, is_later);
    }

    /// Returns whether everything came to rest before `limit`.
    bool run(Micros limit)
    {
        while (!heap_.empty() && heap_.front().time < limit) {
            std::ranges::pop_heap(heap_, is_later);
            const Entry next = std::move(heap_.back());
            heap_.pop_back();
            now_ = next.time;
            next.action();
        }
        return heap_.empty();
    }

private:
    struct Entry {
        Micros time;
        u64 order;
        std::function<void()> action;
    };

    static constexpr auto is_later = [](const Entry& a, const Entry& b) {
        return a.time != b.time ? a.time > b.time : a.order > b.order;
    };

    std::vector<Entry> heap_;
    Micros now_ = 0;
    u64 added_ = 0;
};

/// Something that does one job at a time, first come first served.
class Worker : Pinned {
public:
    explicit Worker(Timeline& timeline) : timeline_(timeline) {}

    /// `effect` happens when the job is done.
    void add(Micros cost, std::function<void()> effect)
    {
        jobs_.emplace_back(cost, std::move(effect));
        if (jobs_.size() == 1)
            begin_job();
    }

    size_t jobs() const { return jobs_.size(); }

private:
    void begin_job()
    {
        timeline_.at(timeline_.now() + jobs_.front().first, [this] {
            jobs_.front().second();
            jobs_.pop_front();
            if (!jobs_.empty())
                begin_job();
        });
    }

    Timeline& timeline_;
    std::deque<std::pair<Micros, std::function<void()>>> jobs_;
};

} // namespace cmxx::simulator
