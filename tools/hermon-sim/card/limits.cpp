// SPDX-License-Identifier: GPL-2.0
#include "card/limits.hpp"

#include "fabric/node.hpp"
#include "hw/prm/commands.hpp"

namespace cmxx::sim::limits {
namespace {

constexpr u8 log_of(u64 power_of_two)
{
    return std::countr_zero(power_of_two);
}

void describe_tables(prm::Capabilities& card)
{
    card.log_reserved_qps = qps.log_reserved;
    card.log_max_qps = qps.log_max;
    card.log_reserved_srqs = srqs.log_reserved;
    card.log_max_srqs = srqs.log_max;
    card.log_reserved_cqs = cqs.log_reserved;
    card.log_max_cqs = cqs.log_max;
    card.log_reserved_eqs = eqs.log_reserved;
    card.log_max_eqs = eqs.log_max;
    card.log_reserved_mpts = mpts.log_reserved;
    card.log_max_mpts = mpts.log_max;
    card.log_reserved_mtts = mtts.log_reserved;
    card.log_max_mtts = mtts.log_max;
    card.log_max_groups = log_groups;
    card.log_max_group_members = 7;
    card.reserved_pds = 4;
    card.log_max_pds = 17;
    card.max_icm_size = icm_size;

    prm::EntrySizes& size = card.entry_size;
    size.responder_resource = responder_resource_size;
    size.qp = qps.entry_size;
    size.qp_auxiliary = qp_auxiliary_size;
    size.qp_alternate_path = qp_alternate_path_size;
    size.eq = eqs.entry_size;
    size.cq = cqs.entry_size;
    size.srq = srqs.entry_size;
    size.control_mpt = control_mpt_size;
    size.mtt = mtts.entry_size;
    size.mpt = mpts.entry_size;
}

void describe_queues(prm::Capabilities& card)
{
    card.log_max_srq_wqes = log_wqes;
    card.log_max_qp_wqes = log_wqes;
    card.log_max_cqes = log_ring_entries;
    card.log_max_requester_reads = log_reads;
    card.log_max_responder_reads = log_reads;
    card.log_max_responder_reads_in_all = qps.log_max + log_reads;
    card.log_max_message = log_message;
    card.max_send_segments = 62;
    card.max_send_wqe_size = 1008;
    card.max_receive_segments = 32;
    card.max_receive_wqe_size = 512;

    card.reserved_uars = 1;
    card.log_uar_megabytes = log_of(uar_pages * prm::page_size >> 20);
    card.blueflame = 1;
    card.log_blueflame_register_size = log_of(blueflame_buffer_size) + 1;
    card.log_blueflame_registers_per_page = log_of(prm::page_size / blueflame_buffer_size) - 1;
    card.log_blueflame_pages = log_of(uar_pages);
}

void describe_features(prm::Capabilities& card)
{
    auto& has = card.features;
    has.rc = 1;
    has.uc = 1;
    has.ud = 1;
    has.srq = 1;
    has.p_key_violation_counter = 1;
    has.q_key_violation_counter = 1;
    has.memory_windows = 1;
    has.atomics = 1;
    has.address_port_check = 1;
    has.ud_multicast = 1;

    auto& memory = card.memory_features;
    memory.type_2b_windows = 1;
    memory.local_invalidate = 1;
    memory.remote_invalidate = 1;
    memory.type_2_windows = 1;
    memory.reserved_lkey = 1;
    memory.fast_registration = 1;
    card.reserved_lkey = reserved_lkey;
}

} // namespace

prm::FirmwareInfo firmware_info()
{
    prm::FirmwareInfo info{};
    info.area_pages = firmware_pages;
    info.major = 2;
    info.minor = 9;
    info.subminor = 1000;
    info.command_revision = prm::command_revision;
    info.log_max_commands = log_of(commands_at_once);
    info.clear_interrupt_offset = clear_interrupt;
    info.error_buffer_offset = error_buffer;
    info.error_buffer_words = error_buffer_words;
    return info;
}

prm::Capabilities capabilities()
{
    prm::Capabilities card{};
    describe_tables(card);
    describe_queues(card);
    describe_features(card);
    card.ports = prm::max_ports;
    card.ack_delay = 15;
    card.static_rates = 0x7f81;
    card.log_min_page_size = 9;
    card.log_max_region_size = 64;
    return card;
}

prm::AdapterInfo adapter_info()
{
    constexpr std::string_view board = "HERMON_SIM";
    prm::AdapterInfo info{};
    for (size_t i = 0; i < board.size(); ++i)
        info.board_id[i / 4] = info.board_id[i / 4] | board[i] << i % 4 * 8;
    return info;
}

prm::PortCapabilities port_capabilities(bool link_up)
{
    prm::PortCapabilities port{};
    port.link_up = link_up;
    port.infiniband = 1;
    port.mtu = mtu_capability;
    port.widths = link_width;
    port.log_gids = log_of(gid_table_size);
    port.log_p_keys = log_of(pkey_table_size);
    port.virtual_lanes = 1U << (lane_capability - 1);
    // Linux sets QPs aside for these on any port, and warns if there are fewer.
    port.log_macs = 7;
    port.log_vlans = 7;
    return port;
}

} // namespace cmxx::sim::limits
