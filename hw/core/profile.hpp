// SPDX-License-Identifier: GPL-2.0
/// How many of each resource the driver asks for, and where their tables lie in ICM: the card's
/// own address space, which the host backs with memory as it comes into use.
#pragma once

#include "hw/prm/firmware.hpp"
#include "kernel/linux.hpp"

namespace cmxx::hermon {

/// An array in ICM.
struct Column {
    u64 address = 0;
    u32 entry_size = 0;
};

/// Arrays that share an index, such as a QP's five.
struct TableLayout {
    static constexpr size_t most_columns = 5;

    u64 entries() const { return u64{1} << log_entries; }
    std::span<const Column> used() const { return {columns.data(), column_count}; }

    unsigned log_entries = 0;
    u32 reserved = 0; ///< the first entries, which are always mapped and never handed out
    std::array<Column, most_columns> columns{};
    size_t column_count = 0;
};

struct Profile {
    /// ENODEV if the card offers too little.
    Result<> plan(const prm::Capabilities& card, u64 ram_pages);
    void describe(const prm::Capabilities& card, prm::HcaParameters& parameters) const;

    TableLayout qps, srqs, cqs, eqs, mpts, mtts;
    /// The multicast table. Its lower half is the hash's buckets; the upper takes collisions.
    TableLayout groups;
    static constexpr unsigned log_group_size = 9; ///< of an entry, in bytes

    unsigned log_responder_reads = 0; ///< of each QP
    u32 special_qps = 0;              ///< the base for prm::special_qpn()
    u32 first_eq = 0;
    u32 first_uar = 0;
    u32 uar_count = 0; ///< with those below first_uar; the BlueFlame pages come after them
    u32 pd_count = 0;
    u64 icm_size = 0;

private:
    void choose_sizes(const prm::Capabilities& card, u64 ram_pages);
    Result<> place_tables(u32 control_mpt_size);
};

} // namespace cmxx::hermon
