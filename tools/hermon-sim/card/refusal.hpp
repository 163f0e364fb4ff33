// SPDX-License-Identifier: GPL-2.0
/// How the card objects. Whoever finds a fault throws; whoever knows what the hardware would
/// answer in that situation catches, answers, and logs the reason once.
#pragma once

#include "hw/prm/commands.hpp"

#include <fmt/core.h>

#include <string>

namespace cmxx::sim {

enum class Violation : u8 {
    key,       ///< an L_Key, R_Key, Q_Key or P_Key that does not match
    domain,    ///< another protection domain, or another QP's window
    access,    ///< a right that was not granted
    bounds,    ///< outside a region or a table
    state,     ///< the QP, region or port is in no state for it
    ownership, ///< an owner bit, a doorbell page, or a context on the wrong side
    order,     ///< a command or packet out of turn
    length,    ///< a message that does not fit
    format,    ///< a field that makes no sense
    mapping,   ///< ICM, an MTT or a bus address that leads nowhere
    overrun,   ///< a queue with too much in it
    address,   ///< a packet for, or from, somebody else
    retries,   ///< the peer did not answer, or was never ready
};

/// A violation, and the status that it gives if it is found in a command.
struct Verdict {
    Verdict(Violation violation, prm::Status status) : violation(violation), status(status) {}
    /// With the usual status for it.
    Verdict(Violation violation);

    Violation violation;
    prm::Status status;
};

struct Refusal : Verdict {
    std::string reason;
};

std::string_view name_of(Violation violation);
/// "refused (NAME): {}: {}", in static storage.
std::string_view log_format_of(Violation violation);

/// Lets fields and enumerations be formatted as the numbers that they hold.
template <class T>
using Printable =
    std::conditional_t<std::is_convertible_v<T, std::string_view>, std::string_view, u64>;

template <class... Args> using Reason = fmt::format_string<Printable<Args>...>;

template <class... Args> Refusal refusal(Verdict verdict, Reason<Args...> why, const Args&... args)
{
    return {verdict, fmt::format(why, static_cast<Printable<Args>>(args)...)};
}

template <class... Args>
[[noreturn]] void refuse(Verdict verdict, Reason<Args...> why, const Args&... args)
{
    throw refusal<Args...>(verdict, why, args...);
}

template <class... Args>
void insist(bool condition, auto verdict, Reason<Args...> otherwise, const Args&... args)
{
    if (!condition) [[unlikely]]
        refuse<Args...>(verdict, otherwise, args...);
}

} // namespace cmxx::sim
