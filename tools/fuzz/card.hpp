// SPDX-License-Identifier: GPL-2.0
/// The steps of a script for the card.
#pragma once

#include "card/test/driver.hpp"
#include "tools/fuzz/fuzzer.hpp"

namespace cmxx::fuzz {

using prm::Command;
using sim::test::Driver;
using sim::test::Machine;

enum class Action : u8 {
    command,
    send,
    receive,
    packet,
    access,
    scribble,
    wait,
    /// Leaves the card to be brought up by the script's own commands.
    reset,
    /// Brings it up with the test driver.
    restart,
    count,
};

/// The mailbox follows.
struct Request {
    u64 input;
    u32 index;
    u16 opcode;
    u16 variant;
};

struct Access {
    u64 value;
    u32 offset;
    u8 to_doorbells;
    u8 log_size;
    u16 to_configuration;
};

} // namespace cmxx::fuzz
