// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace cmxx::transfer {

/// Counts a transfer's bytes, and can keep a bar on the last line of standard error.
class Progress {
public:
    /// An expected size of zero is unknown.
    Progress(std::uint64_t expected_size, bool draws);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { erase(); }

    void add(std::size_t bytes) { done_ += bytes; }
    void draw();
    void erase();

    [[nodiscard]] std::uint64_t done() const { return done_; }
    /// Such as "in 1.50 s (20.0 MiB/s)".
    [[nodiscard]] std::string timing() const;

private:
    using Clock = std::chrono::steady_clock;

    std::uint64_t expected_size_;
    std::uint64_t done_ = 0;
    bool draws_;
    bool drawn_ = false;
    Clock::time_point started_ = Clock::now();
    Clock::time_point next_drawing_ = started_;
};

} // namespace cmxx::transfer
