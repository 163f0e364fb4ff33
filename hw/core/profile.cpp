// SPDX-License-Identifier: GPL-2.0
#include "hw/core/profile.hpp"

#include "hw/prm/memory.hpp"
#include "hw/prm/port.hpp"
#include "hw/prm/registers.hpp"

namespace cmxx::hermon {
namespace {

using prm::ControlMptRange;

// A large table costs little until it is used. These are logarithms.
constexpr unsigned wanted_qps = 18;
constexpr unsigned wanted_srqs = 16;
constexpr unsigned wanted_cqs = 16;
constexpr unsigned wanted_mpts = 19;
constexpr unsigned wanted_pds = 17;
constexpr unsigned wanted_responder_reads = 4;
constexpr unsigned least_mtts = 22;
constexpr unsigned most_mtts = 31;
// Its lower half, the buckets, is always mapped.
constexpr unsigned wanted_groups = 10;

/// Regions may overlap, and small ones waste entries.
constexpr u64 mtts_per_page_of_ram = 4;

enum QpColumn : u8 { context, auxiliary, alternate_path, responder_resources };

/// std::has_single_bit() would need libgcc.
bool is_power_of_two(u32 value)
{
    return value && value == std::bit_floor(value);
}

TableLayout table(unsigned log_entries, u32 reserved, auto... entry_sizes)
{
    return {log_entries, reserved, {Column{0, u32{entry_sizes}}...}, sizeof...(entry_sizes)};
}

/// The size of its place, which is also its alignment.
u64 extent(const TableLayout& table, const Column& column)
{
    return max(table.entries() * column.entry_size, prm::page_size);
}

void place(prm::TablePlacement& placement, const Column& column, unsigned log_entries)
{
    placement.address_over_32 = column.address >> 5;
    placement.log_entries = log_entries;
}

} // namespace

Result<> Profile::plan(const prm::Capabilities& card, u64 ram_pages)
{
    choose_sizes(card, ram_pages);
    for (const TableLayout* table : {&qps, &srqs, &cqs, &mpts, &mtts})
        TRY(require(table->reserved < table->entries(), ENODEV));
    TRY(require(first_eq < eqs.entries() && first_uar < uar_count, ENODEV));
    TRY(require(groups.log_entries && card.entry_size.mtt == sizeof(prm::Mtt), ENODEV));
    TRY(place_tables(card.entry_size.control_mpt));
    return require(icm_size <= card.max_icm_size, ENODEV);
}

void Profile::choose_sizes(const prm::Capabilities& card, u64 ram_pages)
{
    const prm::EntrySizes& size = card.entry_size;

    log_responder_reads = min(wanted_responder_reads, card.log_max_responder_reads);
    special_qps = round_up(1U << card.log_reserved_qps, prm::special_qp_count);
    qps = table(min(wanted_qps, card.log_max_qps), special_qps + prm::special_qp_count, size.qp,
                size.qp_auxiliary, size.qp_alternate_path,
                u32{size.responder_resource} << log_responder_reads);
    srqs = table(min(wanted_srqs, card.log_max_srqs), 1U << card.log_reserved_srqs, size.srq);
    cqs = table(min(wanted_cqs, card.log_max_cqs), 1U << card.log_reserved_cqs, size.cq);
    eqs = table(card.log_max_eqs, 1U << card.log_max_eqs, size.eq);
    first_eq = max(1U << card.log_reserved_eqs, card.reserved_uars * prm::uar::eqs_per_page);

    // No region may get the key that ends a scatter list.
    const u32 first_mpt =
        max(1U << card.log_reserved_mpts, prm::stored_key(prm::end_of_list_lkey) + 1);
    mpts = table(min(wanted_mpts, card.log_max_mpts), first_mpt, size.mpt);
    const unsigned wanted_mtts =
        max(least_mtts, std::bit_width(ram_pages * mtts_per_page_of_ram - 1));
    mtts = table(min(min(wanted_mtts, most_mtts), card.log_max_mtts), 1U << card.log_reserved_mtts,
                 size.mtt);

    const unsigned log_groups = min(wanted_groups, card.log_max_groups);
    groups = table(log_groups, (1U << log_groups) / 2, 1U << log_group_size);

    first_uar = max(prm::uar::eq_pages, card.reserved_uars);
    // The field is wide enough to overflow a count.
    constexpr unsigned log_most_uar_megabytes = 10;
    uar_count = (1U << 20) / prm::page_size << min(log_most_uar_megabytes, card.log_uar_megabytes);
    pd_count = 1U << min(wanted_pds, card.log_max_pds);
}

/// The control MPTs come first. The other arrays follow from the largest down, which aligns each
/// to its size and leaves no gaps.
Result<> Profile::place_tables(u32 control_mpt_size)
{
    const std::array tables{&qps, &srqs, &cqs, &eqs, &mpts, &mtts, &groups};
    TRY(require(is_power_of_two(control_mpt_size), ENODEV));
    for (const TableLayout* table : tables) {
        for (const Column& column : table->used())
            TRY(require(is_power_of_two(column.entry_size), ENODEV));
    }

    const u64 range_size = u64{control_mpt_size} << prm::log_control_mpts_per_range;
    icm_size = prm::control_mpt_ranges * range_size;
    for (u64 size = u64{1} << 63; size; size /= 2) {
        for (TableLayout* table : tables) {
            for (Column& column : std::span(table->columns).first(table->column_count)) {
                if (extent(*table, column) == size) {
                    column.address = round_up(icm_size, size);
                    icm_size = column.address + size;
                }
            }
        }
    }

    const auto add_control = [&](TableLayout& table, ControlMptRange range) {
        table.columns[table.column_count++] = {number(range) * range_size, control_mpt_size};
    };
    add_control(qps, ControlMptRange::qp);
    add_control(srqs, ControlMptRange::srq);
    add_control(cqs, ControlMptRange::cq);
    add_control(eqs, ControlMptRange::eq);
    return {};
}

void Profile::describe(const prm::Capabilities& card, prm::HcaParameters& parameters) const
{
    parameters.version = prm::HcaParameters::current_version;
    parameters.cache_line_valid = 1;
    parameters.log_cache_line_over_16 = std::countr_zero(unsigned{SMP_CACHE_BYTES} / 16);
    parameters.check_address_port = u8{card.features.address_port_check};
    parameters.big_endian_host = std::endian::native == std::endian::big;

    place(parameters.qps, qps.columns[context], qps.log_entries);
    parameters.qp_auxiliaries = qps.columns[auxiliary].address;
    parameters.qp_alternate_paths = qps.columns[alternate_path].address;
    place(parameters.responder_resources, qps.columns[responder_resources], log_responder_reads);
    place(parameters.srqs, srqs.columns[0], srqs.log_entries);
    place(parameters.cqs, cqs.columns[0], cqs.log_entries);
    place(parameters.eqs, eqs.columns[0], eqs.log_entries);

    parameters.groups = groups.columns[0].address;
    parameters.log_group_size = log_group_size;
    parameters.log_groups = groups.log_entries;
    parameters.log_group_buckets = groups.log_entries - 1;

    parameters.mpts = mpts.columns[0].address;
    parameters.log_mpts = mpts.log_entries;
    parameters.memory_windows = card.features.memory_windows || card.memory_features.type_2_windows;
    parameters.mtts = mtts.columns[0].address;
    parameters.control_mpts = 0;
    parameters.log_uars = std::countr_zero(uar_count);
}

} // namespace cmxx::hermon
