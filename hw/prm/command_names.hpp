// SPDX-License-Identifier: GPL-2.0
/// What Mellanox's documents call the commands.
#pragma once

#include "hw/prm/commands.hpp"

namespace cmxx::prm {

inline constexpr std::pair<Command, const char*> command_names[] = {
    {Command::query_firmware, "QUERY_FW"},
    {Command::map_firmware_area, "MAP_FA"},
    {Command::unmap_firmware_area, "UNMAP_FA"},
    {Command::run_firmware, "RUN_FW"},
    {Command::modify_static_config, "MOD_STAT_CFG"},
    {Command::query_capabilities, "QUERY_DEV_CAP"},
    {Command::query_adapter, "QUERY_ADAPTER"},
    {Command::set_icm_size, "SET_ICM_SIZE"},
    {Command::map_icm_auxiliary, "MAP_ICM_AUX"},
    {Command::unmap_icm_auxiliary, "UNMAP_ICM_AUX"},
    {Command::map_icm, "MAP_ICM"},
    {Command::unmap_icm, "UNMAP_ICM"},
    {Command::init_hca, "INIT_HCA"},
    {Command::query_hca, "QUERY_HCA"},
    {Command::close_hca, "CLOSE_HCA"},
    {Command::nop, "NOP"},
    {Command::query_diagnostics, "DIAG_RPRT"},
    {Command::query_port, "QUERY_PORT"},
    {Command::set_port, "SET_PORT"},
    {Command::init_port, "INIT_PORT"},
    {Command::close_port, "CLOSE_PORT"},
    {Command::set_node, "SET_NODE"},
    {Command::process_mad, "MAD_IFC"},
    {Command::configure_special_qps, "CONF_SPECIAL_QP"},
    {Command::enable_mpt, "SW2HW_MPT"},
    {Command::query_mpt, "QUERY_MPT"},
    {Command::disable_mpt, "HW2SW_MPT"},
    {Command::write_mtt, "WRITE_MTT"},
    {Command::sync_translations, "SYNC_TPT"},
    {Command::map_events, "MAP_EQ"},
    {Command::enable_eq, "SW2HW_EQ"},
    {Command::disable_eq, "HW2SW_EQ"},
    {Command::query_eq, "QUERY_EQ"},
    {Command::enable_cq, "SW2HW_CQ"},
    {Command::disable_cq, "HW2SW_CQ"},
    {Command::query_cq, "QUERY_CQ"},
    {Command::modify_cq, "MODIFY_CQ"},
    {Command::enable_srq, "SW2HW_SRQ"},
    {Command::disable_srq, "HW2SW_SRQ"},
    {Command::query_srq, "QUERY_SRQ"},
    {Command::arm_srq, "ARM_SRQ"},
    {Command::qp_reset_to_init, "RST2INIT_QP"},
    {Command::qp_init_to_init, "INIT2INIT_QP"},
    {Command::qp_init_to_rtr, "INIT2RTR_QP"},
    {Command::qp_rtr_to_rts, "RTR2RTS_QP"},
    {Command::qp_rts_to_rts, "RTS2RTS_QP"},
    {Command::qp_sqe_to_rts, "SQERR2RTS_QP"},
    {Command::qp_rts_to_sqd, "RTS2SQD_QP"},
    {Command::qp_sqd_to_sqd, "SQD2SQD_QP"},
    {Command::qp_sqd_to_rts, "SQD2RTS_QP"},
    {Command::qp_to_error, "2ERR_QP"},
    {Command::qp_to_reset, "2RST_QP"},
    {Command::query_qp, "QUERY_QP"},
    {Command::read_group, "READ_MCG"},
    {Command::write_group, "WRITE_MCG"},
    {Command::hash_group, "MGID_HASH"},
};

constexpr const char* name_of(Command opcode)
{
    for (const auto& [known, name] : command_names) {
        if (known == opcode)
            return name;
    }
    return "UNKNOWN";
}

} // namespace cmxx::prm
