// SPDX-License-Identifier: GPL-2.0
#include "transfer/progress.hpp"

#include "text.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace cmxx::transfer {
namespace {

constexpr std::chrono::milliseconds drawing_interval(200);
constexpr std::size_t bar_width = 24;

std::size_t terminal_width()
{
    winsize size = {};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

} // namespace

Progress::Progress(std::uint64_t expected_size, bool draws)
    : expected_size_(expected_size), draws_(draws && isatty(STDERR_FILENO))
{
}

void Progress::draw()
{
    if (!draws_ || Clock::now() < next_drawing_)
        return;
    next_drawing_ = Clock::now() + drawing_interval;

    std::string line = fmt::format("{} {}", size_in_words(done_), timing());
    if (expected_size_ > 0) {
        const double part = std::min(1.0, static_cast<double>(done_) / expected_size_);
        line = fmt::format("[{:<{}}] {:3}% {}", std::string(part * bar_width, '#'), bar_width,
                           static_cast<int>(part * 100), line);
    }
    std::fputs(fmt::format("\r{:.{}}\033[K", line, terminal_width() - 1).c_str(), stderr);
    drawn_ = true;
}

void Progress::erase()
{
    if (drawn_)
        std::fputs("\r\033[K", stderr);
    drawn_ = false;
}

std::string Progress::timing() const
{
    const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    return fmt::format("in {:.2f} s ({}/s)", seconds,
                       size_in_words(seconds > 0 ? done_ / seconds : 0));
}

} // namespace cmxx::transfer
