// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/layout.hpp"

/// The mailboxes that bring the card up.
namespace cmxx::prm {

/// A place in one of the BARs.
struct BarSelector {
    constexpr unsigned bar() const { return 2 * half_index; }

    Field<31, 30> half_index;
};

struct FirmwareInfo {
    Be16 area_pages; ///< to be mapped before the firmware runs
    Be16 major;
    Be16 subminor;
    Be16 minor;
    Reserved<2> reserved_08;
    Be16 command_revision;
    Field<7, 0> log_max_commands; ///< outstanding at once, by event
    Reserved<0x10> reserved_10;
    Be64 clear_interrupt_offset;
    BarSelector clear_interrupt_bar;
    Reserved<4> reserved_2c;
    /// The buffer's first word is not zero after a catastrophic error. Only a reset clears it.
    Be64 error_buffer_offset;
    Be32 error_buffer_words;
    BarSelector error_buffer_bar;
    Reserved<0x10> reserved_40;
    Be64 clock_offset;
    BarSelector clock_bar;
    Reserved<0xa4> reserved_5c;
};
static_assert(sizeof(FirmwareInfo) == 0x100);

/// A naturally aligned run of host pages that is lent to the card.
struct PageMapping {
    Be64 icm_address; ///< for map_icm only
    union {
        Bits<u64, 63, 12> first_page; ///< bus address / page_size
        Bits<u64, 5, 0> log_pages;
    };
};
static_assert(sizeof(PageMapping) == 16);

struct StaticConfig {
    union {
        Flag<8> set_page_size;
        Field<7, 0> log_page_size; ///< in units of prm::page_size
    };
    Reserved<0x10> reserved_04;
    Be32 port_guid_high;
    Reserved<4> reserved_18;
    Be32 port_guid_low;
    Reserved<0xe0> reserved_20;
};
static_assert(sizeof(StaticConfig) == 0x100);

/// Bytes of ICM that one entry of each table takes.
struct EntrySizes {
    Be16 responder_resource;
    Be16 qp;
    Be16 qp_auxiliary;
    Be16 qp_alternate_path;
    Be16 eq;
    Be16 cq;
    Be16 srq;
    Be16 control_mpt;
    Be16 mtt;
    Be16 mpt;
};

struct Capabilities {
    union Features {
        Flag<0> rc;
        Flag<1> uc;
        Flag<2> ud;
        Flag<3> xrc;
        Flag<6> srq;
        Flag<7> ipoib_checksum;
        Flag<8> p_key_violation_counter;
        Flag<9> q_key_violation_counter;
        Flag<16> memory_windows;
        Flag<17> path_migration;
        Flag<18> atomics;
        Flag<20> address_port_check;
        Flag<21> ud_multicast;
    };
    union ExtendedFeatures {
        Flag<27> port_management_events;
        Flag<29> large_eqe;
        Flag<30> large_cqe;
    };
    union MemoryFeatures {
        Flag<1> type_2b_windows;
        Flag<6> local_invalidate;
        Flag<7> remote_invalidate;
        Flag<9> type_2_windows;
        Flag<10> reserved_lkey;
        Flag<11> fast_registration;
    };

    Reserved<0x10> reserved_00;
    u8 log_max_srq_wqes;
    u8 log_max_qp_wqes;
    ByteField<3, 0> log_reserved_qps;
    ByteField<4, 0> log_max_qps;
    ByteField<7, 4> log_reserved_srqs;
    ByteField<4, 0> log_max_srqs;
    Reserved<3> reserved_16;
    u8 log_max_cqes;
    ByteField<3, 0> log_reserved_cqs;
    ByteField<4, 0> log_max_cqs;
    Reserved<1> reserved_1c;
    ByteField<5, 0> log_max_mpts;
    ByteField<3, 0> log_reserved_eqs; ///< the EQs of the reserved UARs are taken as well
    ByteField<3, 0> log_max_eqs;
    ByteField<7, 4> log_reserved_mtts;
    ByteField<6, 0> log_max_region_size;
    ByteField<3, 0> log_reserved_mpts;
    ByteField<5, 0> log_max_mtts;
    Reserved<5> reserved_24;
    ByteField<5, 0> log_max_requester_reads; ///< outstanding reads and atomics of one QP
    Reserved<1> reserved_2a;
    ByteField<5, 0> log_max_responder_reads;
    Reserved<3> reserved_2c;
    ByteField<5, 0> log_max_responder_reads_in_all;
    Reserved<5> reserved_30;
    ByteField<4, 0> ack_delay;
    Reserved<1> reserved_36;
    ByteField<3, 0> ports;
    ByteField<4, 0> log_max_message;
    Reserved<3> reserved_39;
    Be16 static_rates; ///< a bit for each value of Path::static_rate
    Reserved<2> reserved_3e;
    ExtendedFeatures extended_features;
    Features features;
    ByteField<7, 4> reserved_uars;
    ByteField<5, 0> log_uar_megabytes; ///< the BlueFlame pages start here
    Reserved<1> reserved_4a;
    u8 log_min_page_size;
    ByteField<7, 7> blueflame;
    ByteField<4, 0> log_blueflame_register_size; ///< of both its buffers together
    ByteField<5, 0> log_blueflame_registers_per_page;
    ByteField<5, 0> log_blueflame_pages;
    Reserved<1> reserved_50;
    u8 max_send_segments;
    Be16 max_send_wqe_size;
    Reserved<1> reserved_54;
    u8 max_receive_segments;
    Be16 max_receive_wqe_size;
    Reserved<9> reserved_58;
    u8 log_max_group_members;
    ByteField<3, 0> reserved_groups;
    u8 log_max_groups;
    ByteField<7, 4> reserved_pds;
    ByteField<5, 0> log_max_pds;
    Reserved<0x1a> reserved_66;
    EntrySizes entry_size;
    MemoryFeatures memory_features;
    Be32 reserved_lkey; ///< addresses physical memory, for QPs that may use it
    Reserved<4> reserved_9c;
    Be64 max_icm_size;
    Reserved<0x58> reserved_a8;
};
static_assert(sizeof(Capabilities) == 0x100);
static_assert(__builtin_offsetof(Capabilities, features) == 0x44);
static_assert(__builtin_offsetof(Capabilities, entry_size) == 0x80);

struct AdapterInfo {
    Reserved<0x10> reserved_00;
    u8 interrupt_pin; ///< the bit to write to the register that clears INTx
    Reserved<0xdf> reserved_11;
    std::array<Be32, 4> board_id; ///< text; each word holds its first letter in the low byte
};
static_assert(sizeof(AdapterInfo) == 0x100);

/// A table in ICM, aligned to its size.
union TablePlacement {
    constexpr u64 address() const { return address_over_32 << 5; }

    Bits<u64, 63, 5> address_over_32;
    Bits<u64, 4, 0> log_entries;
};

/// Each kind of queue has a range of 2^24 control MPTs, which the card fills in by itself.
enum class ControlMptRange : u8 { qp, srq, cq, eq };
inline constexpr unsigned control_mpt_ranges = 4;
inline constexpr unsigned log_control_mpts_per_range = 24;

struct HcaParameters {
    static constexpr u8 current_version = 2;

    u8 version;
    Reserved<0xd> reserved_01;
    union {
        ByteField<7, 5> log_cache_line_over_16;
        ByteField<4, 4> cache_line_valid;
    };
    Reserved<5> reserved_0f;
    union {
        Flag<0> check_address_port;
        Flag<1> big_endian_host; ///< the byte order of the targets of atomics
        Flag<3> ipoib_checksum;
    };
    Reserved<0x18> reserved_18;
    TablePlacement qps;
    Reserved<0x10> reserved_38;
    TablePlacement srqs;
    TablePlacement cqs;
    union {
        Flag<29> large_eqe;
        Flag<30> large_cqe;
    };
    Reserved<4> reserved_5c;
    Be64 qp_alternate_paths;
    Reserved<8> reserved_68;
    Be64 qp_auxiliaries;
    Reserved<8> reserved_78;
    TablePlacement eqs;
    Reserved<8> reserved_88;
    TablePlacement responder_resources; ///< its entries are counted for one QP
    Reserved<0x28> reserved_98;
    Be64 groups;
    Reserved<8> reserved_c8;
    Field<4, 0> log_group_size;
    Field<4, 0> log_group_buckets; ///< the entries above them take collisions
    Field<4, 0> log_groups;
    Reserved<0x14> reserved_dc;
    Be64 mpts;
    union {
        Flag<31> memory_windows;
        Field<5, 0> log_mpts;
    };
    Reserved<4> reserved_fc;
    Be64 mtts;
    Be64 control_mpts;
    Reserved<0x1a> reserved_110;
    u8 log_uars;
    u8 log_uar_page_size; ///< in units of prm::page_size
    Reserved<0xd4> reserved_12c;
};
static_assert(sizeof(HcaParameters) == 0x200);
static_assert(__builtin_offsetof(HcaParameters, eqs) == 0x80);
static_assert(__builtin_offsetof(HcaParameters, mpts) == 0xf0);

/// Counts of transport errors since the card was initialised.
struct Diagnostics {
    struct Pair {
        Be32 responder;
        Be32 requester;
    };

    Pair local_length;
    Pair local_operation;
    Reserved<8> reserved_10;
    Pair local_protection;
    Pair flushed;
    Reserved<4> reserved_28;
    Be32 window_bind;
    Reserved<4> reserved_30;
    Be32 bad_response;
    Reserved<0xc> reserved_38;
    Be32 invalid_requests_sent;
    Be32 invalid_requests_received;
    Be32 access_errors_sent;
    Be32 access_errors_received;
    Be32 remote_operation;
    Reserved<4> reserved_58;
    Be32 retries_exceeded;
    Reserved<4> reserved_60;
    Be32 rnr_retries_exceeded;
    Pair receiver_not_ready;
    Reserved<0x90> reserved_70;
    Pair out_of_sequence;
    Reserved<0x10> reserved_108;
    Be32 datagrams_dropped;
    Reserved<0x14> reserved_11c;
    Be32 duplicate_requests;
    Be32 timeouts;
    Reserved<0x68> reserved_138;
    Be32 cq_overruns;
    Reserved<0x5c> reserved_1a4;
};
static_assert(sizeof(Diagnostics) == 0x200);

} // namespace cmxx::prm
