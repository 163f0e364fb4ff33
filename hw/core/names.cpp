// SPDX-License-Identifier: GPL-2.0
#include "hw/core/names.hpp"

#include "kernel/linux.hpp"

namespace cmxx::hermon {
namespace {

using enum prm::Command;
using enum prm::Status;

constexpr std::pair<prm::Command, const char*> names[] = {
    {query_firmware, "QUERY_FW"},
    {map_firmware_area, "MAP_FA"},
    {unmap_firmware_area, "UNMAP_FA"},
    {run_firmware, "RUN_FW"},
    {modify_static_config, "MOD_STAT_CFG"},
    {query_capabilities, "QUERY_DEV_CAP"},
    {query_adapter, "QUERY_ADAPTER"},
    {set_icm_size, "SET_ICM_SIZE"},
    {map_icm_auxiliary, "MAP_ICM_AUX"},
    {unmap_icm_auxiliary, "UNMAP_ICM_AUX"},
    {map_icm, "MAP_ICM"},
    {unmap_icm, "UNMAP_ICM"},
    {init_hca, "INIT_HCA"},
    {query_hca, "QUERY_HCA"},
    {close_hca, "CLOSE_HCA"},
    {nop, "NOP"},
    {query_diagnostics, "DIAG_RPRT"},
    {query_port, "QUERY_PORT"},
    {set_port, "SET_PORT"},
    {init_port, "INIT_PORT"},
    {close_port, "CLOSE_PORT"},
    {set_node, "SET_NODE"},
    {process_mad, "MAD_IFC"},
    {configure_special_qps, "CONF_SPECIAL_QP"},
    {enable_mpt, "SW2HW_MPT"},
    {query_mpt, "QUERY_MPT"},
    {disable_mpt, "HW2SW_MPT"},
    {write_mtt, "WRITE_MTT"},
    {sync_translations, "SYNC_TPT"},
    {map_events, "MAP_EQ"},
    {enable_eq, "SW2HW_EQ"},
    {disable_eq, "HW2SW_EQ"},
    {query_eq, "QUERY_EQ"},
    {enable_cq, "SW2HW_CQ"},
    {disable_cq, "HW2SW_CQ"},
    {query_cq, "QUERY_CQ"},
    {modify_cq, "MODIFY_CQ"},
    {enable_srq, "SW2HW_SRQ"},
    {disable_srq, "HW2SW_SRQ"},
    {query_srq, "QUERY_SRQ"},
    {arm_srq, "ARM_SRQ"},
    {qp_reset_to_init, "RST2INIT_QP"},
    {qp_init_to_init, "INIT2INIT_QP"},
    {qp_init_to_rtr, "INIT2RTR_QP"},
    {qp_rtr_to_rts, "RTR2RTS_QP"},
    {qp_rts_to_rts, "RTS2RTS_QP"},
    {qp_sqe_to_rts, "SQERR2RTS_QP"},
    {qp_rts_to_sqd, "RTS2SQD_QP"},
    {qp_sqd_to_sqd, "SQD2SQD_QP"},
    {qp_sqd_to_rts, "SQD2RTS_QP"},
    {qp_to_error, "2ERR_QP"},
    {qp_to_reset, "2RST_QP"},
    {query_qp, "QUERY_QP"},
    {read_group, "READ_MCG"},
    {write_group, "WRITE_MCG"},
    {hash_group, "MGID_HASH"},
};

constexpr std::pair<prm::Status, Meaning> meanings[] = {
    {internal_error, {"internal error", EIO}},
    {bad_opcode, {"not supported", EOPNOTSUPP}},
    {bad_parameter, {"bad parameter", EINVAL}},
    {bad_system_state, {"wrong state of the card", ENXIO}},
    {bad_resource, {"reserved or unallocated resource", EINVAL}},
    {resource_busy, {"resource in use", EBUSY}},
    {exceeds_limit, {"beyond the card's limits", ENOMEM}},
    {bad_resource_state, {"wrong state or owner of the resource", EINVAL}},
    {bad_index, {"index out of range", EINVAL}},
    {bad_flash, {"corrupt firmware image", EIO}},
    {icm_error, {"context memory error", ENOMEM}},
    {bad_qp_state, {"wrong state of the QP", EINVAL}},
    {bad_segment, {"bad address or size", EFAULT}},
    {region_has_windows, {"windows are bound to the region", EBUSY}},
    {bad_mad, {"bad management datagram", EINVAL}},
    {bad_size, {"too little room", ENOMEM}},
};

} // namespace

const char* name_of(prm::Command opcode)
{
    for (const auto& [known, name] : names) {
        if (known == opcode)
            return name;
    }
    return "an unknown command";
}

Meaning meaning_of(prm::Status status)
{
    for (const auto& [known, meaning] : meanings) {
        if (known == status)
            return meaning;
    }
    return {"unknown status", EIO};
}

} // namespace cmxx::hermon
