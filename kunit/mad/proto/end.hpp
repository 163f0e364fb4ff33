// SPDX-License-Identifier: GPL-2.0
/// A machine with a clock, and a peer that is played with Linux's captured messages.
#pragma once

#include "kunit/mad/captured.hpp"
#include "kunit/test.hpp"
#include "mad/proto/machine.hpp"

namespace cmxx::test {

using namespace proto;
using wire::Attribute;
using wire::Mad;
using wire::Reason;
using wire::Subject;

enum class Input : u8 {
    // From the consumer.
    listen,
    connect,
    accept,
    confirm,
    reject,
    acknowledge,
    disconnect,
    confirm_disconnect,
    assume_established,
    migrate,
    look_up,
    answer_look_up,
    abandon,
    abandon_quietly,
    // From the peer.
    req,
    mra_of_req,
    mra_of_rep,
    rej_of_req,
    rej,
    stale_rej,
    rep,
    rtu,
    dreq,
    drep,
    lap,
    apr,
    sidr_req,
    sidr_rep,
    /// Silence, until the state changes.
    expiry,
};

struct Outcome {
    /// A call returned true, or a message was taken or known for a duplicate.
    bool heeded = false;
    Attribute send = Attribute::none;
    bool again = false;
    Event event = Event::none;
};

class End : Pinned {
public:
    static constexpr u32 own_id = 0x0a0b0c0d;
    static constexpr u32 peer_id = 0x84ab05ee;
    /// What the captured REQ asks for.
    static constexpr u8 retries = 13;
    static constexpr Intent intent{.packet_lifetime = 13, .retry_count = 6};
    static constexpr Micros request_timeout = 4362 * millisecond;
    static constexpr Micros reply_timeout = 2147 * millisecond;

    End() = default;
    /// Takes the shortest way there. From established on, that is the active side's.
    explicit End(State state);
    ~End()
    {
        run([&](Turn& turn) { return machine.halt(turn), true; });
    }

    Outcome give(Input input);
    /// The message that `input` stands for.
    Mad message(Input input) const;
    Outcome receive(const Mad& mad);
    /// Moves the clock to the next deadline at which something shows. Not heeded if there is none.
    Outcome wait();
    Mad stamped(Attribute attribute) const;

    Outcome run(auto&& input)
    {
        Turn turn{.now = now, .pacer = pacer};
        const bool heeded = input(turn);
        return {heeded, turn.send, turn.again, turn.event};
    }

    Micros now = 1000 * second;
    Pacer pacer{1};
    Machine machine{own_id};

private:
    bool call(Input input, Turn& turn);
};

} // namespace cmxx::test
