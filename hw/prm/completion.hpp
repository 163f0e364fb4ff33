// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/event.hpp"
#include "hw/prm/wqe.hpp"

/// Completion queues (CQs).
namespace cmxx::prm {

enum class CqState : u8 { idle = 0x0, armed_solicited = 0x6, armed = 0x9, fired = 0xa };

struct CqContext {
    union {
        Choice<RingStatus, 31, 28> status;
        Flag<18> collapsed; ///< every completion goes to the first entry
        Flag<17> ignore_overrun;
        Choice<CqState, 11, 8> state;
    };
    Reserved<4> reserved_04;
    Field<11, 0> page_offset; ///< of the first entry; a multiple of 32
    union {
        Field<28, 24> log_entries;
        Field<23, 0> uar;
    };
    Be16 moderation_period; ///< microseconds
    Be16 moderation_count;
    Field<8, 0> eqn;
    QueuePages pages;
    Field<23, 0> last_notified_counter;
    Field<23, 0> last_solicited_counter;
    Field<23, 0> consumer_counter;
    Field<23, 0> producer_counter;
    Reserved<8> reserved_30;
    Be64 doorbell_record; ///< bus address of a CqDoorbellRecord
};
static_assert(sizeof(CqContext) == 64);

enum class ReceiveOpcode : u8 {
    write_with_immediate = 0x00,
    send = 0x01,
    send_with_immediate = 0x02,
    send_with_invalidate = 0x03,
};

/// Opcodes that a completion has whichever queue it is for.
enum class SpecialCompletion : u8 {
    /// The last entry of the old ring. The driver moves the entries before it up by one.
    resized = 0x16,
    error = 0x1e,
};

enum class Syndrome : u8 {
    none = 0x00,
    local_length = 0x01,
    local_operation = 0x02,
    local_protection = 0x04,
    flushed = 0x05,
    window_bind = 0x06,
    bad_response = 0x10,
    local_access = 0x11,
    remote_invalid_request = 0x12,
    remote_access = 0x13,
    remote_operation = 0x14,
    retries_exceeded = 0x15,
    rnr_retries_exceeded = 0x16,
    remote_aborted = 0x22,
};

struct Cqe {
    Field<23, 0> qpn;
    union {
        Be32 immediate;
        Be32 invalidated_key;
        Field<6, 0> p_key_index; ///< on QP1
    };
    union {
        Flag<31> has_grh;
        Field<30, 24> path_bits;
        Field<23, 0> source_qpn;
    };
    union {
        Field<31, 28> service_level;
        Field<15, 0> source_lid;
    };
    Be32 ipoib_status;
    Be32 byte_count;
    union {
        Field<31, 16> wqe_counter; ///< for an SRQ, the index of the WQE
        Field<15, 8> vendor_syndrome;
        Choice<Syndrome, 7, 0> syndrome;
    };
    union {
        Flag<7> owner; ///< see owner_bit()
        Flag<6> is_send;
        Choice<SendOpcode, 4, 0> send_opcode;
        Choice<ReceiveOpcode, 4, 0> receive_opcode;
        Choice<SpecialCompletion, 4, 0> special;
    };
};
static_assert(sizeof(Cqe) == 32);

} // namespace cmxx::prm
