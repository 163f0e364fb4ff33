// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/chaos/phase.hpp"

namespace cmxx::simulator::chaos {
namespace {

using enum Phase;

std::optional<Phase> when(bool allowed, Phase next)
{
    return allowed ? std::optional(next) : std::nullopt;
}

bool is_calling(Phase phase)
{
    return one_of(phase, calling, calling_put_off);
}

} // namespace

std::optional<Phase> after(Phase phase, Verb verb)
{
    const bool holds = one_of(phase, holding_request, holding_reply);
    switch (verb) {
    case Verb::connect:
        return when(phase == idle, calling);
    case Verb::look_up:
        return when(phase == idle, looking_up);
    case Verb::start_over:
        return when(one_of(phase, calling, timewait, idle), idle);
    case Verb::accept:
        return when(phase == holding_request, accepted);
    case Verb::confirm:
        return when(phase == holding_reply, connected);
    case Verb::reject:
        return has_accepted(phase) ? timewait : when(holds || is_calling(phase), idle);
    case Verb::acknowledge:
    case Verb::acknowledge_later:
        return when(holds, phase);
    case Verb::disconnect:
        return when(phase == connected, closing);
    case Verb::confirm_disconnect:
        return when(phase == holding_disconnect, timewait);
    case Verb::assume_established:
        // Its event does the rest.
        return when(has_accepted(phase), phase);
    case Verb::answer_look_up:
        return when(phase == holding_look_up, idle);
    default:
        return gone;
    }
}

std::optional<Phase> after(Phase phase, Event event, bool stale)
{
    switch (event) {
    case Event::req_error:
        return when(is_calling(phase), idle);
    case Event::rep_received:
        return when(is_calling(phase), holding_reply);
    case Event::mra_received:
        return phase == calling ? calling_put_off : when(phase == accepted, accepted_put_off);
    case Event::rep_error:
        return when(has_accepted(phase), idle);
    case Event::rtu_received:
    case Event::user_established:
        return when(has_accepted(phase), connected);
    case Event::rej_received:
        if (one_of(phase, holding_reply, connected, closing))
            return timewait;
        return when(is_calling(phase) || is_paired(phase), stale ? timewait : idle);
    case Event::dreq_received:
        return when(has_accepted(phase) || one_of(phase, connected, closing), holding_disconnect);
    case Event::dreq_error:
        return when(phase == closing, timewait);
    case Event::drep_received:
        return when(one_of(phase, closing, holding_disconnect), timewait);
    case Event::timewait_exit:
        return when(phase == timewait, idle);
    case Event::sidr_req_error:
    case Event::sidr_rep_received:
        return when(phase == looking_up, idle);
    default:
        return std::nullopt;
    }
}

} // namespace cmxx::simulator::chaos
