// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/layout.hpp"

namespace cmxx::prm {

/// Each comment gives the input; the input modifier; the output.
enum class Command : u16 {
    query_firmware = 0x004,       ///< -; -; FirmwareInfo
    map_firmware_area = 0xfff,    ///< PageMapping[]; their count
    unmap_firmware_area = 0xffe,  ///< -
    run_firmware = 0xff6,         ///< -
    modify_static_config = 0x034, ///< StaticConfig
    query_capabilities = 0x003,   ///< -; -; Capabilities
    query_adapter = 0x006,        ///< -; -; AdapterInfo
    set_icm_size = 0xffd,         ///< bytes; -; auxiliary pages needed
    map_icm_auxiliary = 0xffc,    ///< PageMapping[]; their count
    unmap_icm_auxiliary = 0xffb,  ///< -
    map_icm = 0xffa,              ///< PageMapping[]; their count
    unmap_icm = 0xff9,            ///< ICM address; pages
    init_hca = 0x007,             ///< HcaParameters
    query_hca = 0x00b,            ///< -; -; HcaParameters
    close_hca = 0x008,            ///< -
    nop = 0x031,                  ///< -
    query_diagnostics = 0x030,    ///< -; -; Diagnostics

    query_port = 0x043,            ///< -; port; PortCapabilities
    set_port = 0x00c,              ///< PortSettings; port
    init_port = 0x009,             ///< -; port
    close_port = 0x00a,            ///< -; port
    set_node = 0x05a,              ///< NodeDescription
    process_mad = 0x024,           ///< MadRequest; MadModifier; the answering MAD
    configure_special_qps = 0x023, ///< -; the first of their numbers, or zero for none

    enable_mpt = 0x00d,        ///< Mpt; index
    query_mpt = 0x00e,         ///< -; index; Mpt
    disable_mpt = 0x00f,       ///< -; index; Mpt
    write_mtt = 0x011,         ///< MttWrite and its entries; their count
    sync_translations = 0x02f, ///< -

    map_events = 0x012, ///< a bit for each EventType; MapEventsModifier
    enable_eq = 0x013,  ///< EqContext; number
    disable_eq = 0x014, ///< -; number; EqContext
    query_eq = 0x015,   ///< -; number; EqContext

    enable_cq = 0x016,  ///< CqContext; number
    disable_cq = 0x017, ///< -; number; CqContext
    query_cq = 0x018,   ///< -; number; CqContext
    modify_cq = 0x02c,  ///< CqContext; number

    enable_srq = 0x035,  ///< SrqContext; number
    disable_srq = 0x036, ///< -; number; SrqContext
    query_srq = 0x037,   ///< -; number; SrqContext
    arm_srq = 0x040,     ///< limit; number

    // The transitions take QpMailbox; QpModifier.
    qp_reset_to_init = 0x019,
    qp_init_to_init = 0x02d,
    qp_init_to_rtr = 0x01a,
    qp_rtr_to_rts = 0x01b,
    qp_rts_to_rts = 0x01c,
    qp_sqe_to_rts = 0x01d,
    qp_rts_to_sqd = 0x01f,
    qp_sqd_to_sqd = 0x038,
    qp_sqd_to_rts = 0x020,
    qp_to_error = 0x01e, ///< -; number
    qp_to_reset = 0x021, ///< -; number; QpMailbox
    query_qp = 0x022,    ///< -; number; QpMailbox

    read_group = 0x025,  ///< -; index; GroupHeader and its members
    write_group = 0x026, ///< GroupHeader and its members; index
    hash_group = 0x027,  ///< Gid; -; index
};

enum class Status : u8 {
    ok = 0x00,
    internal_error = 0x01,
    bad_opcode = 0x02,
    bad_parameter = 0x03,
    bad_system_state = 0x04,
    bad_resource = 0x05, ///< reserved, or not allocated
    resource_busy = 0x06,
    exceeds_limit = 0x08,
    bad_resource_state = 0x09, ///< or the wrong side owns it
    bad_index = 0x0a,
    bad_flash = 0x0b,
    icm_error = 0x0c,
    bad_qp_state = 0x10,
    bad_segment = 0x20,
    region_has_windows = 0x21,
    bad_mad = 0x30,
    bad_size = 0x40,
};

inline constexpr u32 mailbox_size = 4096;

/// The input modifier of a NOP that does not delay.
inline constexpr u32 nop_at_once = 0x1f;

/// The revision of the command interface that these headers describe.
inline constexpr u16 command_revision = 3;

/// Values of the opcode modifier.
namespace modifier {
inline constexpr u8 disable_without_output = 1;
inline constexpr u8 reset_without_output = 2;
inline constexpr u8 static_config_write = 0;
inline constexpr u8 static_config_read = 2; ///< -; StaticConfigModifier; StaticConfig
inline constexpr u8 cq_resize = 0;
inline constexpr u8 cq_moderate = 1;
inline constexpr u8 port_infiniband = 0;
inline constexpr u8 transport_diagnostics = 2;
inline constexpr u8 mad_ignore_m_key = 1;
inline constexpr u8 mad_ignore_b_key = 2;
inline constexpr u8 mad_with_source = 4;
} // namespace modifier

struct StaticConfigModifier {
    Field<15, 8> port;
};

union MapEventsModifier {
    Flag<31> unmap;
    Field<9, 0> eqn;
};

union QpModifier {
    Flag<31> report_drained; ///< for qp_rts_to_sqd
    Field<23, 0> qpn;
};

union MadModifier {
    Field<31, 16> source_lid; ///< with modifier::mad_with_source
    Field<7, 0> port;
};

} // namespace cmxx::prm
