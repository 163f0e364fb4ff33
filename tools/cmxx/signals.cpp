// SPDX-License-Identifier: GPL-2.0
#include "signals.hpp"

#include "error.hpp"

#include <sys/time.h>

#include <csignal>

namespace cmxx {
namespace {

volatile std::sig_atomic_t stopping = 0;

void interrupt_on(int signal, void (*handler)(int))
{
    struct sigaction action = {};
    action.sa_handler = handler;
    check(sigaction(signal, &action, nullptr), "cannot catch a signal");
}

} // namespace

void start_ticking(unsigned first_tick_seconds)
{
    interrupt_on(SIGALRM, [](int) {});
    const timeval second = {.tv_sec = 1, .tv_usec = 0};
    const timeval first = {.tv_sec = first_tick_seconds, .tv_usec = 0};
    const itimerval timer = {.it_interval = second, .it_value = first};
    check(setitimer(ITIMER_REAL, &timer, nullptr), "cannot start a timer");
}

void catch_stop_requests()
{
    for (const int signal : {SIGINT, SIGTERM})
        interrupt_on(signal, [](int) { stopping = 1; });
}

bool stop_requested()
{
    return stopping != 0;
}

} // namespace cmxx
