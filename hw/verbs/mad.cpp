// SPDX-License-Identifier: GPL-2.0
/// MADs between the fabric and the firmware's agents.
#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

bool is_for_firmware(const Smp& mad)
{
    const bool is_request = one_of(mad.method, MadMethod::get, MadMethod::set);
    if (mad.is_subnet_management())
        return (is_request || mad.method == MadMethod::trap_repress) &&
               mad.attribute != SubnetAttribute::manager_info;
    return is_request && one_of(mad.management_class, MadClass::performance, MadClass::vendor_9,
                                MadClass::vendor_10, MadClass::congestion);
}

/// The firmware hands its traps to the host as if from LID zero.
bool is_own_trap(const Smp& mad, const ib_wc* arrival)
{
    return mad.method == MadMethod::trap && mad.management_class != MadClass::subnet_directed &&
           arrival && arrival->slid == 0;
}

void free_trap(ib_mad_send_buf* trap)
{
    if (trap->ah)
        rdma_destroy_ah_user(trap->ah, 0, nullptr);
    ib_free_send_mad(trap);
}

} // namespace

Result<> Port::ask_firmware(int flags, const ib_wc* arrival, const ib_grh* grh, const Smp& mad,
                            Smp& answer)
{
    prm::MadModifier modifier{};
    modifier.port = number_;
    Request request{
        .opcode = prm::Command::process_mad, .input = bytes_of(mad), .output = room_in(answer)};
    // A wrong key makes the firmware send a trap that names the source, so it needs one to check.
    if (!arrival || flags & IB_MAD_IGNORE_MKEY)
        request.variant |= prm::modifier::mad_ignore_m_key;
    if (!arrival || flags & IB_MAD_IGNORE_BKEY)
        request.variant |= prm::modifier::mad_ignore_b_key;

    prm::MadRequest with_source;
    if (arrival) {
        prm::overwrite(with_source, {.mad = std::bit_cast<prm::MadBytes>(mad)});
        with_source.qpn = arrival->qp->qp_num;
        with_source.source_qpn = arrival->src_qp;
        with_source.service_level = arrival->sl;
        with_source.path_bits = arrival->dlid_path_bits;
        with_source.p_key_index = arrival->pkey_index;
        if (grh && arrival->wc_flags & IB_WC_GRH) {
            with_source.has_grh = 1;
            with_source.grh = std::bit_cast<decltype(with_source.grh)>(*grh);
        }
        modifier.source_lid = arrival->slid;
        request.variant |= prm::modifier::mad_with_source;
        request.input = bytes_of(with_source);
    }
    request.modifier = std::bit_cast<Be32>(modifier);
    return device_.card.commands.run(request);
}

int Port::process(int flags, const ib_wc* arrival, const ib_grh* grh, const Smp& mad, Smp& answer)
{
    constexpr int handled = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
    if (is_own_trap(mad, arrival)) {
        ignore(forward_trap(mad)); // the firmware repeats it until it is repressed
        return handled;
    }
    if (!is_for_firmware(mad))
        return IB_MAD_RESULT_SUCCESS;
    if (!ask_firmware(flags, arrival, grh, mad, answer))
        return IB_MAD_RESULT_FAILURE;
    if (mad.method == MadMethod::trap_repress)
        return handled;

    if (mad.is_subnet_management() && mad.method == MadMethod::set)
        learn_from_set(mad, answer);
    if (mad.is_subnet_management() && mad.attribute == SubnetAttribute::node_description &&
        !answer.status)
        answer.data = *device_.description.lock();
    if (mad.management_class == MadClass::subnet_directed)
        answer.returning = 1;
    return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/// A Set that is refused may have changed some fields all the same, so its answer is not enough.
void Port::learn_from_set(const Smp& mad, const Smp& answer)
{
    const auto known = known_.lock();
    switch (mad.attribute) {
    case SubnetAttribute::port_info:
        if (auto info = get<PortInfo>(SubnetAttribute::port_info, number_))
            learn(*known, *info);
        if (!answer.status && attribute_in<PortInfo>(mad.data).reregister)
            device_.announce(IB_EVENT_CLIENT_REREGISTER, number_);
        break;
    case SubnetAttribute::guid_info:
        known->guids.modifier = Block::none;
        device_.announce(IB_EVENT_GID_CHANGE, number_);
        break;
    case SubnetAttribute::pkey_table:
        known->p_keys.modifier = Block::none;
        device_.announce(IB_EVENT_PKEY_CHANGE, number_);
        break;
    case SubnetAttribute::lane_mapping:
        read_lanes();
        break;
    default:
        break;
    }
}

void Port::learn(Known& known, const PortInfo& info)
{
    const auto changes = [](auto& value, const auto& field) {
        const auto before = std::exchange(value, field);
        return before != value;
    };
    if (changes(known.gid_prefix, info.gid_prefix))
        device_.announce(IB_EVENT_GID_CHANGE, number_);
    if (changes(known.lid, info.lid))
        device_.announce(IB_EVENT_LID_CHANGE, number_);
    const bool moved = changes(known.manager_lid, info.sm_lid);
    if (changes(known.manager_service_level, info.sm_service_level) || moved)
        device_.announce(IB_EVENT_SM_CHANGE, number_);
}

Result<> Port::forward_traps()
{
    const auto on_sent = [](ib_mad_agent*, ib_mad_send_wc* sent) { free_trap(sent->send_buf); };
    for (const ib_qp_type qp : {IB_QPT_SMI, IB_QPT_GSI}) {
        ib_mad_agent* sender = TRY(check(ib_register_mad_agent(device_.core(), number_, qp, nullptr,
                                                               0, on_sent, nullptr, nullptr, 0)));
        (*senders_.lock())[qp] = sender;
    }
    return {};
}

void Port::stop_forwarding_traps()
{
    // Unregistering waits for the thread that may be about to take the lock.
    const Senders senders = std::exchange(*senders_.lock(), {});
    for (ib_mad_agent* sender : senders) {
        if (sender)
            ib_unregister_mad_agent(sender);
    }
}

Result<> Port::forward_trap(const Smp& trap)
{
    rdma_ah_attr manager{};
    manager.type = RDMA_AH_ATTR_TYPE_IB;
    manager.port_num = number_;
    {
        const auto known = known_.lock();
        manager.ib.dlid = known->manager_lid;
        manager.sl = known->manager_service_level;
    }

    const u32 qp = trap.is_subnet_management() ? IB_QPT_SMI : IB_QPT_GSI;
    const auto senders = senders_.lock();
    ib_mad_agent* sender = (*senders)[qp];
    TRY(require(sender && manager.ib.dlid, EHOSTUNREACH));
    ib_mad_send_buf* copy = TRY(check(ib_create_send_mad(
        sender, qp, 0, 0, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION)));
    Undo unsent([copy] { free_trap(copy); });
    __builtin_memcpy(copy->mad, &trap, sizeof trap);
    copy->ah = TRY(check(rdma_create_ah(sender->qp->pd, &manager, RDMA_CREATE_AH_SLEEPABLE)));
    TRY(check(ib_post_send_mad(copy, nullptr)));
    unsent.dismiss();
    return {};
}

} // namespace cmxx::hermon::verbs
