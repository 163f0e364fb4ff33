// SPDX-License-Identifier: GPL-2.0
/// Questions about a port.
#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

/// Paths have seven bits for an index into either table.
constexpr u8 most_log_entries = 7;

} // namespace

Result<> Port::open()
{
    read_lanes();
    const auto info = TRY(get<PortInfo>(SubnetAttribute::port_info, number_));
    learn(*known_.lock(), info);
    return device_.card.ports.widen(number_, info.capabilities);
}

/// A port that does not say has one lane, until a subnet manager gives it more.
void Port::read_lanes()
{
    if (auto mapping = get<LaneMapping>(SubnetAttribute::lane_mapping))
        lanes_.store((*mapping).lanes);
}

u32 Port::gid_count() const
{
    return 1U << min<u8>(device_.card.ports.capabilities(number_).log_gids, most_log_entries);
}

u32 Port::p_key_count() const
{
    return 1U << min<u8>(device_.card.ports.capabilities(number_).log_p_keys, most_log_entries);
}

Result<Smp::Data> Port::get_data(SubnetAttribute attribute, u32 modifier)
{
    Smp mad{.base_version = IB_MGMT_BASE_VERSION,
            .management_class = MadClass::subnet,
            .class_version = 1,
            .method = MadMethod::get};
    mad.attribute = attribute;
    mad.modifier = modifier;
    TRY(ask_firmware(IB_MAD_IGNORE_ALL, nullptr, nullptr, mad, mad));
    TRY(require(!mad.status, EIO));
    return mad.data;
}

Result<> Port::query(ib_port_attr& attributes)
{
    attributes.gid_tbl_len = gid_count();
    attributes.pkey_tbl_len = p_key_count();
    attributes.max_msg_sz = 1U << device_.card.capabilities.log_max_message;
    attributes.active_speed = IB_SPEED_SDR;
    if (device_.card.chip.halted()) {
        attributes.state = IB_PORT_DOWN;
        attributes.phys_state = IB_PORT_PHYS_STATE_DISABLED;
        attributes.active_width = IB_WIDTH_1X;
        return {};
    }

    // The link trains and the counters move without an event, so none of this can be remembered.
    const auto info = TRY(get<PortInfo>(SubnetAttribute::port_info, number_));
    attributes.state = static_cast<ib_port_state>(+info.state);
    attributes.phys_state = info.physical_state;
    attributes.port_cap_flags = info.capabilities;
    attributes.lid = info.lid;
    attributes.lmc = info.lmc;
    attributes.sm_lid = info.sm_lid;
    attributes.sm_sl = info.sm_service_level;
    attributes.subnet_timeout = info.subnet_timeout;
    attributes.init_type_reply = info.init_type_reply;
    attributes.max_mtu = static_cast<ib_mtu>(+info.mtu_capability);
    attributes.active_mtu = static_cast<ib_mtu>(+info.neighbor_mtu);
    attributes.max_vl_num = info.lane_capability;
    attributes.bad_pkey_cntr = info.pkey_violations;
    attributes.qkey_viol_cntr = info.qkey_violations;
    attributes.active_width = info.width_active;
    if (attributes.state != IB_PORT_DOWN)
        attributes.active_speed = info.speed_active;
    return {};
}

template <class Table> Result<u64> Port::entry(Block& block, SubnetAttribute attribute, u32 index)
{
    constexpr u32 per_block = std::tuple_size_v<Table>;
    if (block.modifier != index / per_block || index % per_block == 0)
        block = {index / per_block, TRY(get_data(attribute, index / per_block))};
    return u64{std::bit_cast<Table>(block.data)[index % per_block]};
}

Result<> Port::query_gid(u32 index, ib_gid& gid)
{
    TRY(require(index < gid_count(), EINVAL));
    const auto known = known_.lock();
    Gid made{};
    made.high = known->gid_prefix;
    made.low = TRY(entry<GuidBlock>(known->guids, SubnetAttribute::guid_info, index));
    gid = made.as<ib_gid>();
    return {};
}

Result<> Port::query_p_key(u32 index, u16& p_key)
{
    TRY(require(index < p_key_count(), EINVAL));
    const auto known = known_.lock();
    p_key = TRY(entry<PKeyBlock>(known->p_keys, SubnetAttribute::pkey_table, index));
    return {};
}

Result<> Port::modify(int mask, const ib_port_modify& wanted)
{
    TRY(require(!(mask & ~IB_PORT_RESET_QKEY_CNTR), EOPNOTSUPP));
    const auto one_at_a_time = known_.lock();
    const u32 present = TRY(get<PortInfo>(SubnetAttribute::port_info, number_)).capabilities;
    return device_.card.ports.set_capability_mask(
        number_, (present | wanted.set_port_cap_mask) & ~wanted.clr_port_cap_mask, mask);
}

void provide_ports(ib_device_ops& operations)
{
    operations.get_port_immutable = [](ib_device* core, u32 number, ib_port_immutable* facts) {
        const Port& port = Device::of(core).port(number);
        facts->pkey_tbl_len = port.p_key_count();
        facts->gid_tbl_len = port.gid_count();
        facts->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
        facts->max_mad_size = sizeof(Smp);
        return 0;
    };
    operations.query_port = [](ib_device* core, u32 port, ib_port_attr* attributes) {
        return Device::of(core).port(port).query(*attributes).status();
    };
    operations.query_gid = [](ib_device* core, u32 port, int index, ib_gid* gid) {
        return Device::of(core).port(port).query_gid(index, *gid).status();
    };
    operations.query_pkey = [](ib_device* core, u32 port, u16 index, u16* p_key) {
        return Device::of(core).port(port).query_p_key(index, *p_key).status();
    };
    operations.modify_port = [](ib_device* core, u32 port, int mask, ib_port_modify* wanted) {
        return Device::of(core).port(port).modify(mask, *wanted).status();
    };
    operations.process_mad = [](ib_device* core, int flags, u32 port, const ib_wc* arrival,
                                const ib_grh* grh, const ib_mad* mad, ib_mad* answer, auto...) {
        return Device::of(core).port(port).process(flags, arrival, grh,
                                                   *reinterpret_cast<const Smp*>(mad),
                                                   *reinterpret_cast<Smp*>(answer));
    };
}

} // namespace cmxx::hermon::verbs
