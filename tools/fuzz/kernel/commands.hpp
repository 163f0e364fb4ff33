// SPDX-License-Identifier: GPL-2.0
/// The surroundings of rdma_ucm on the host: a program above it, and rdma_cm below.
#pragma once

#include "tools/fuzz/kernel/core.hpp"

namespace cmxx::fuzz {

enum class Action : u8 { write, event, poll, reopen, remove_device, fail, count };

/// The program's memory: a page for responses, and the command with nothing mapped after it.
inline constexpr u64 response_address = 0x1000;
inline constexpr u64 command_address = 0x10000;

/// Something that rdma_cm reports. Private data follows.
struct News {
    /// Which of the ids that exist, from the oldest.
    u8 id;
    u8 kind;
    u8 paths;
    u8 status;
};

/// Stands in for rdma_cm. It keeps no states, and checks that each call's arguments are fit for it.
namespace manager {
void report(const News& news, Bytes private_data);
/// Ends the run if a call is for an id that belongs to another file.
void expect_calls_from(file* opened);
void expect_no_ids();
ib_device& device();
} // namespace manager

/// Has the module loaded and two of its files open.
class Program : Pinned {
public:
    Program();
    ~Program();

    /// Returns a write's result, and zero for the other actions.
    long run(const Step& step);
};

} // namespace cmxx::fuzz
