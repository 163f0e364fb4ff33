// SPDX-License-Identifier: GPL-2.0
/// What the device offers, from what the firmware reports.
#include <limits>

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

/// The contexts have four bits for the size of a work queue, and three for a number of reads.
constexpr u8 most_log_wqes = 15;
constexpr u8 most_log_reads = 7;
/// The WQE of an RDMA read may be no longer, whatever others may.
constexpr u32 longest_read_wqe = 512;

u64 features_of(const prm::Capabilities& card)
{
    const auto& has = card.features;
    const auto& memory = card.memory_features;
    const bool type_2 = has.memory_windows && memory.type_2_windows;
    const std::pair<bool, u64> features[] = {
        {true, IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
                   IB_DEVICE_RC_RNR_NAK_GEN},
        {has.p_key_violation_counter, IB_DEVICE_BAD_PKEY_CNTR},
        {has.q_key_violation_counter, IB_DEVICE_BAD_QKEY_CNTR},
        {has.path_migration, IB_DEVICE_AUTO_PATH_MIG},
        {has.address_port_check, IB_DEVICE_UD_AV_PORT_ENFORCE},
        {has.memory_windows, IB_DEVICE_MEM_WINDOW},
        {type_2 && !memory.type_2b_windows, IB_DEVICE_MEM_WINDOW_TYPE_2A},
        {type_2 && memory.type_2b_windows, IB_DEVICE_MEM_WINDOW_TYPE_2B},
        {memory.local_invalidate && memory.remote_invalidate && memory.fast_registration,
         IB_DEVICE_MEM_MGT_EXTENSIONS},
    };
    u64 flags = 0;
    for (const auto& [present, flag] : features)
        flags |= present ? flag : 0;
    return flags;
}

void describe_queues(const Card& card, ib_device_attr& limits)
{
    const prm::Capabilities& has = card.capabilities;
    const u32 receive_segments =
        min<u32>(has.max_receive_segments, has.max_receive_wqe_size / sizeof(prm::DataSegment));

    limits.max_qp = card.qps.capacity();
    limits.max_qp_wr =
        (1 << min(has.log_max_qp_wqes, most_log_wqes)) - send_headroom(log_send_block);
    // libmlx4 knows one limit for both directions.
    limits.max_send_sge = limits.max_recv_sge = min(receive_segments, has.max_send_segments);
    limits.max_sge_rd =
        min<u32>((longest_read_wqe - sizeof(prm::ControlSegment) - sizeof(prm::RemoteSegment)) /
                     sizeof(prm::DataSegment),
                 limits.max_send_sge);
    limits.max_qp_init_rd_atom = 1 << min<u8>(has.log_max_requester_reads, most_log_reads);
    limits.max_qp_rd_atom = 1 << min<u8>(card.profile.log_responder_reads, most_log_reads);
    limits.max_res_rd_atom = limits.max_qp_rd_atom * limits.max_qp;

    limits.max_cq = card.cqs.capacity();
    limits.max_cqe = (1 << has.log_max_cqes) - 1;
    limits.cq_caps.max_cq_moderation_count = std::numeric_limits<u16>::max();
    limits.cq_caps.max_cq_moderation_period = std::numeric_limits<u16>::max();

    if (has.features.srq) {
        limits.max_srq = card.srqs.capacity();
        limits.max_srq_wr = (1 << min(has.log_max_srq_wqes, most_log_wqes)) - 1;
        limits.max_srq_sge = receive_segments - 1; // the link takes the place of one
    }
}

} // namespace

ib_device_attr limits_of(const Card& card, const NodeInfo& node)
{
    const prm::Capabilities& has = card.capabilities;
    ib_device_attr limits{};
    limits.fw_ver = u64{card.firmware.major} << 32 | u64{card.firmware.minor} << 16 |
                    u64{card.firmware.subminor};
    limits.sys_image_guid = node.system_guid.raw();
    limits.vendor_id = node.vendor;
    limits.vendor_part_id = pci_product(card.chip.get());
    limits.hw_ver = node.revision;

    limits.device_cap_flags = features_of(has);
    limits.kernel_cap_flags = IBK_BLOCK_MULTICAST_LOOPBACK;
    if (has.memory_features.reserved_lkey)
        limits.kernel_cap_flags |= IBK_LOCAL_DMA_LKEY;
    limits.atomic_cap = has.features.atomics ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
    limits.local_ca_ack_delay = has.ack_delay;
    limits.max_pkeys = 1 << card.ports.capabilities(1).log_p_keys;
    limits.max_pd = card.pds.capacity();
    limits.max_ah = std::numeric_limits<int>::max(); // the card keeps nothing of them

    limits.max_mr = card.mpts.capacity();
    limits.max_mw = has.features.memory_windows ? limits.max_mr : 0;
    limits.max_mr_size = ~0ULL;
    limits.page_size_cap = ~0U << has.log_min_page_size;
    limits.max_fast_reg_page_list_len = prm::FastRegisterSegment::max_pages;

    describe_queues(card, limits);
    return limits;
}

} // namespace cmxx::hermon::verbs
