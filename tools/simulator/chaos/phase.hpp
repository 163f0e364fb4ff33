// SPDX-License-Identifier: GPL-2.0
/// What a program knows of an id, and so what it may do and be told next. This is the consumer's
/// side of IBA 12.9.7, stated apart from the machine that it checks.
#pragma once

#include <optional>

#include "tools/simulator/stack.hpp"

namespace cmxx::simulator::chaos {

enum class Phase : u8 {
    idle,
    calling,
    calling_put_off,
    holding_reply,
    holding_request,
    accepted,
    accepted_put_off,
    connected,
    closing,
    holding_disconnect,
    timewait,
    looking_up,
    holding_look_up,
    gone,
};

inline bool has_accepted(Phase phase)
{
    return one_of(phase, Phase::accepted, Phase::accepted_put_off);
}

/// Whether the id has a peer's QP, and knows of no reason to let it go.
inline bool is_paired(Phase phase)
{
    return has_accepted(phase) ||
           one_of(phase, Phase::holding_request, Phase::holding_reply, Phase::connected);
}

/// Each is empty if the phase does not allow it.
std::optional<Phase> after(Phase phase, Verb verb);
/// `stale`: the event is a rejection that gives that reason.
std::optional<Phase> after(Phase phase, Event event, bool stale);

} // namespace cmxx::simulator::chaos
