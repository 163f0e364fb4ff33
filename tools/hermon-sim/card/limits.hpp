// SPDX-License-Identifier: GPL-2.0
/// The sizes that this card has, and the mailboxes that report them.
#pragma once

#include "hw/prm/firmware.hpp"
#include "hw/prm/port.hpp"

namespace cmxx::sim::limits {

inline constexpr u32 control_bar_size = 1 << 20;
inline constexpr u32 doorbell_bar_size = 8 << 20;
inline constexpr u32 uar_pages = doorbell_bar_size / 2 / prm::page_size;
inline constexpr u32 blueflame_buffer_size = 256;
inline constexpr u32 vectors = 128;

// In the control BAR.
inline constexpr u32 error_buffer = 0x1f020;
inline constexpr u32 error_buffer_words = 16;
inline constexpr u32 msix_table = 0x7c000;
inline constexpr u32 msix_pending = 0x7d000;
inline constexpr u32 clear_interrupt = 0xf0058;

inline constexpr u32 firmware_pages = 512;
inline constexpr u32 commands_at_once = 16;
inline constexpr u64 icm_size = 1ULL << 36;

/// A table in ICM. The firmware keeps its first entries for itself.
struct Table {
    const char* name;
    u16 entry_size;
    u8 log_reserved;
    u8 log_max;
    /// The bits of a number above its index are the driver's to choose.
    bool numbers_wrap = false;
};

inline constexpr Table qps{"QP", 256, 6, 18, true};
inline constexpr Table srqs{"SRQ", 64, 6, 16};
inline constexpr Table cqs{"CQ", 64, 7, 17};
inline constexpr Table eqs{"EQ", 64, 2, 9};
inline constexpr Table mpts{"MPT", 64, 4, 24};
inline constexpr Table mtts{"MTT", 8, 4, 32};

inline constexpr u16 control_mpt_size = 64;
inline constexpr u16 qp_auxiliary_size = 128;
inline constexpr u16 qp_alternate_path_size = 64;
inline constexpr u16 responder_resource_size = 32;

inline constexpr u8 log_groups = 16;
inline constexpr u8 log_wqes = 14;
inline constexpr u8 log_ring_entries = 22;
inline constexpr u8 log_reads = 7;
inline constexpr u8 log_message = 30;

/// Its index is among the firmware's own MPTs.
inline constexpr u32 reserved_lkey = 0x500;

prm::FirmwareInfo firmware_info();
prm::Capabilities capabilities();
prm::AdapterInfo adapter_info();
prm::PortCapabilities port_capabilities(bool link_up);

} // namespace cmxx::sim::limits
