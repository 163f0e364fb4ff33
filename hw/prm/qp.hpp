// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/gid.hpp"
#include "hw/prm/layout.hpp"

/// Queue pairs (QPs) and shared receive queues (SRQs).
namespace cmxx::prm {

enum class QpState : u8 {
    reset,
    init,
    ready_to_receive,
    ready_to_send,
    send_error,
    send_drained,
    error,
    send_draining,
};

enum class Service : u8 {
    rc = 0,
    uc = 1,
    ud = 3,
    raw = 7, ///< "MLX", for QP0 and QP1: the driver builds the headers of what it sends
};

enum class MigrationState : u8 { armed = 0, rearm = 1, migrated = 3 };

/// WQE strides are given as the logarithm of their size in these units.
inline constexpr unsigned log_stride_unit = 4;

/// Added to a rate of the InfiniBand specification to give a static rate. Zero means no limit.
inline constexpr u8 static_rate_offset = 5;

struct Path {
    /// Values for `schedule`, to which the port and the service level are added.
    static constexpr u8 data_schedule = 0x83;
    static constexpr u8 qp0_schedule = 0x3f;

    Field<6, 0> p_key_index;
    union {
        Field<31, 24> counter_index;
        Flag<23> has_grh;
        Field<22, 16> path_bits;
        Field<15, 0> remote_lid;
    };
    union {
        Field<31, 27> ack_timeout;
        Field<22, 16> gid_index;
        Field<11, 8> static_rate;
        Field<7, 0> hop_limit;
    };
    union {
        Field<27, 20> traffic_class;
        Field<19, 0> flow_label;
    };
    Gid remote_gid;
    union {
        Field<31, 24> schedule;
        Flag<30> port_index; ///< from zero
        Field<29, 26> service_level;
    };
    Reserved<8> reserved;
};
static_assert(sizeof(Path) == 44);

/// One buffer holds both rings: first the one with the larger stride, or else the send ring.
struct QpContext {
    union {
        Choice<QpState, 31, 28> state; ///< on input the command decides, not this
        Choice<Service, 19, 16> service;
        Choice<MigrationState, 12, 11> migration;
    };
    Field<23, 0> pd;
    union {
        Field<31, 29> mtu;
        Field<28, 24> log_max_message;
        Field<22, 19> log_receive_wqes;
        Field<18, 16> log_receive_stride;
        Flag<15> no_prefetch;
        Field<14, 11> log_send_wqes;
        Field<10, 8> log_send_stride;
        Flag<4> may_use_reserved_lkey;
    };
    Field<23, 0> uar;
    Field<23, 0> qpn; ///< its low bits index the table; the driver may choose the others
    Field<23, 0> remote_qpn;
    Path path;
    Path alternate_path;
    union {
        Field<31, 28> log_ack_request_interval;
        Field<23, 21> log_requester_reads;
        Field<18, 16> retry_count;
        Field<15, 13> rnr_retry_count; ///< 7 means for ever
        Flag<11> may_fast_register;
    };
    Reserved<4> reserved_74;
    Field<23, 0> next_send_psn;
    Field<23, 0> send_cqn;
    Reserved<8> reserved_80;
    Field<23, 0> last_acked_psn;
    Field<23, 0> send_sequence;
    union {
        Field<23, 21> log_responder_reads;
        Flag<15> allow_read;
        Flag<14> allow_write;
        Flag<13> allow_atomic;
        Field<11, 6> page_offset_over_64;
        Flag<4> no_credits; ///< required with an SRQ
    };
    union {
        Field<28, 24> rnr_timer;
        Field<23, 0> next_receive_psn;
    };
    Reserved<4> reserved_98;
    Field<23, 0> receive_cqn;
    Be64 doorbell_record; ///< bus address of a ReceiveDoorbellRecord
    Be32 q_key;
    union {
        Flag<24> has_srq;
        Field<23, 0> srqn;
    };
    Field<23, 0> receive_sequence;
    Be16 receive_counter;
    Be16 send_counter;
    Reserved<0x10> reserved_b8;
    QueuePages pages;
    Reserved<0x28> reserved_d0;
};
static_assert(sizeof(QpContext) == 0xf8);
static_assert(__builtin_offsetof(QpContext, doorbell_record) == 0xa0);

/// Bits of QpMailbox::optional: what a transition sets besides the fields that it requires.
namespace optional {
inline constexpr u32 alternate_path = 1 << 0;
inline constexpr u32 allow_read = 1 << 1;
inline constexpr u32 allow_atomic = 1 << 2;
inline constexpr u32 allow_write = 1 << 3;
inline constexpr u32 p_key_index = 1 << 4;
inline constexpr u32 q_key = 1 << 5;
inline constexpr u32 rnr_timer = 1 << 6;
inline constexpr u32 path = 1 << 7;
inline constexpr u32 requester_reads = 1 << 8;
inline constexpr u32 responder_reads = 1 << 9;
inline constexpr u32 migration = 1 << 10;
inline constexpr u32 retry_count = 1 << 12;
inline constexpr u32 rnr_retry_count = 1 << 13;
inline constexpr u32 ack_timeout = 1 << 14;
inline constexpr u32 schedule = 1 << 16;
inline constexpr u32 counter_index = 1 << 20;
} // namespace optional

struct QpMailbox {
    Be32 optional;
    Reserved<4> reserved;
    QpContext context;
};
static_assert(sizeof(QpMailbox) == 0x100);

struct SrqContext {
    union {
        Field<31, 28> error;
        Field<27, 24> log_wqes;
        Field<23, 0> srqn;
    };
    Field<26, 24> log_stride;
    Field<29, 24> page_offset_over_64;
    Reserved<4> reserved_0c;
    QueuePages pages;
    Field<23, 0> pd;
    Be16 limit; ///< fewer WQEs than this raise an event, which sets it to zero
    Be16 available;
    Field<15, 0> consumed;
    Reserved<4> reserved_24;
    Be64 doorbell_record; ///< bus address of a ReceiveDoorbellRecord
};
static_assert(sizeof(SrqContext) == 48);

} // namespace cmxx::prm
