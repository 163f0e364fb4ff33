// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/commands.hpp"

/// Event queues (EQs).
namespace cmxx::prm {

/// Of an event queue or a completion queue.
enum class RingStatus : u8 { ok = 0x0, overrun = 0x9, write_failed = 0xa };

enum class EqState : u8 { armed = 0x9, fired = 0xa, always_armed = 0xb };

struct EqContext {
    union {
        Choice<RingStatus, 31, 28> status;
        Flag<18> collapsed;
        Flag<17> ignore_overrun;
        Choice<EqState, 11, 8> state;
    };
    Reserved<4> reserved_04;
    Field<11, 0> page_offset; ///< of the first entry; a multiple of 32
    Field<28, 24> log_entries;
    Be16 moderation_period;
    Be16 moderation_count;
    Field<9, 0> vector; ///< of MSI-X
    QueuePages pages;
    Reserved<8> reserved_20;
    Field<23, 0> consumer_counter;
    Field<23, 0> producer_counter;
    Reserved<0x10> reserved_30;
};
static_assert(sizeof(EqContext) == 64);

enum class EventType : u8 {
    completion = 0x00,
    path_migrated = 0x01,
    communication_established = 0x02,
    send_queue_drained = 0x03,
    cq_error = 0x04,
    qp_catastrophic = 0x05,
    path_migration_failed = 0x07,
    card_catastrophic = 0x08,
    port_change = 0x09,
    command_done = 0x0a,
    eq_overrun = 0x0f,
    qp_invalid_request = 0x10,
    qp_access_violation = 0x11,
    srq_catastrophic = 0x12,
    last_wqe_reached = 0x13,
    srq_limit_reached = 0x14,
};

enum class PortChange : u8 { down = 1, active = 4 };
enum class CqError : u8 { overrun = 1, access_violation = 2 };

struct Eqe {
    struct Queue {
        Field<23, 0> number; ///< of the QP, CQ, SRQ or EQ
        Reserved<4> reserved;
        Choice<CqError, 7, 0> cq_error;
    };
    struct CommandDone {
        Field<15, 0> token;
        Reserved<4> reserved;
        Choice<Status, 7, 0> status;
        Be64 output;
    };
    struct Port {
        Reserved<8> reserved;
        Field<31, 28> number;
    };

    union {
        Choice<EventType, 23, 16> type;
        Choice<PortChange, 7, 0> port_change;
    };
    union {
        Reserved<24> data;
        Queue queue;
        CommandDone command;
        Port port;
    };
    Flag<7> owner; ///< see owner_bit()
};
static_assert(sizeof(Eqe) == 32);

} // namespace cmxx::prm
