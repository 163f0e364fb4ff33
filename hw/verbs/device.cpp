// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {

Device::~Device()
{
    if (!core_)
        return;
    for (Port& port : ports_)
        port.stop_forwarding_traps();
    *announcing_.lock() = false;
    // Consumers still wait for their queues to flush if the card fails in here.
    if (registered_)
        ib_unregister_device(core_);
    card.set_listener(nullptr);
    // Events may have followed a registration that failed at its end.
    if (!registered_)
        flush_workqueue(ib_wq);
    ib_dealloc_device(core_);
}

Result<> Device::open()
{
    TRY(handlers.open(driver_name, WQ_MEM_RECLAIM, 0));

    core_ = alloc_ib_device(sizeof(ib_device) + sizeof(Device*));
    TRY(require(core_, ENOMEM));
    *reinterpret_cast<Device**>(core_ + 1) = this;
    set_ib_device_parent(core_, &card.chip.device());
    core_->node_type = RDMA_NODE_IB_CA;
    core_->phys_port_cnt = card.ports.count();
    core_->num_comp_vectors = card.events.completion_vectors();
    core_->local_dma_lkey = card.capabilities.reserved_lkey;
    fill_operations(core_->ops);

    const std::span ports = std::span(ports_).first(card.ports.count());
    TRY(identify());
    for (Port& port : ports)
        TRY(port.open());

    card.set_listener(this);
    TRY(check(ib_register_device(core_, "hermon_%d", &card.chip.device())));
    registered_ = true;
    for (Port& port : ports)
        TRY(port.forward_traps());
    return {};
}

Result<> Device::identify()
{
    const auto node = TRY(port(1).get<NodeInfo>(SubnetAttribute::node_info));
    core_->node_guid = node.node_guid.raw();
    limits = limits_of(card, node);
    limits.max_mcast_grp = groups.capacity();
    limits.max_mcast_qp_attach = Groups::most_members;
    limits.max_total_mcast_qp_attach = limits.max_mcast_grp * limits.max_mcast_qp_attach;

    const auto text = TRY(port(1).get<prm::NodeDescription>(SubnetAttribute::node_description));
    *description.lock() = text;
    __builtin_memcpy(core_->node_desc, text.data(), sizeof core_->node_desc);
    return {};
}

Result<> Device::query(ib_device_attr& attributes, ib_udata* user) const
{
    TRY(require(!user || !user->inlen || ib_is_udata_cleared(user, 0, user->inlen), EINVAL));
    attributes = limits;
    if (!user || !user->outlen)
        return {};

    // The card's clock, inline receives and Ethernet's offloads all read as absent.
    mlx4_uverbs_ex_query_device_resp response{};
    response.response_length = min(sizeof response, user->outlen);
    return check(ib_copy_to_udata(user, &response, response.response_length));
}

Result<> Device::modify(int mask, const ib_device_modify& wanted)
{
    TRY(require(!(mask & ~IB_DEVICE_MODIFY_NODE_DESC), EOPNOTSUPP));
    if (!mask)
        return {};

    const auto text = description.lock();
    *text = std::bit_cast<prm::NodeDescription>(wanted.node_desc);
    __builtin_memcpy(core_->node_desc, text->data(), sizeof core_->node_desc);
    // This only has the firmware tell the subnet manager, which old firmware cannot.
    ignore(card.commands.run(
        {.opcode = prm::Command::set_node, .modifier = 1, .input = bytes_of(*text)}));
    return {};
}

void Device::announce(ib_event_type type, u32 port)
{
    ib_event event{};
    event.device = core_;
    event.element.port_num = port;
    event.event = type;
    if (const auto announcing = announcing_.lock(); *announcing)
        ib_dispatch_event(&event);
}

void Device::on_port_change(unsigned port, bool active)
{
    if (has_port(port))
        announce(active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR, port);
}

void Device::on_failure()
{
    // Posting and arming are read sections, so whoever took the card for alive has now finished.
    synchronize_rcu();
    {
        const auto cqs = kernel_cqs.lock();
        for (CompletionQueue& cq : *cqs)
            cq.on_failure();
    }
    announce(IB_EVENT_DEVICE_FATAL, 0);
    for (u32 port = 1; has_port(port); ++port)
        announce(IB_EVENT_PORT_ERR, port);
}

void Device::fill_operations(ib_device_ops& operations)
{
    operations.owner = &__this_module;
    operations.driver_id = RDMA_DRIVER_MLX4;
    operations.uverbs_abi_ver = MLX4_IB_UVERBS_ABI_VERSION;

    operations.enable_driver = [](ib_device* core) {
        *of(core).announcing_.lock() = true;
        return 0;
    };
    operations.query_device = [](ib_device* core, ib_device_attr* attributes, ib_udata* user) {
        return of(core).query(*attributes, user).status();
    };
    operations.modify_device = [](ib_device* core, int mask, ib_device_modify* wanted) {
        return of(core).modify(mask, *wanted).status();
    };
    for (const auto provide : {provide_addresses, provide_contexts, provide_cqs, provide_ports,
                               provide_qps, provide_regions, provide_srqs, provide_sysfs})
        provide(operations);
}

} // namespace cmxx::hermon::verbs
