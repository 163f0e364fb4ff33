// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/core/card.hpp"
#include "hw/verbs/cq.hpp"
#include "hw/verbs/groups.hpp"
#include "hw/verbs/port.hpp"
#include "kernel/work.hpp"

namespace cmxx::hermon::verbs {

/// A card as ib_core sees it.
class Device final : public CardListener, Pinned {
public:
    explicit Device(Card& card) : card(card) {}
    ~Device();

    Result<> open();

    static Device& of(const ib_device* core)
    {
        return **reinterpret_cast<Device* const*>(core + 1);
    }
    ib_device* core() const { return core_; }

    bool has_port(u32 number) const { return number >= 1 && number <= card.ports.count(); }
    Port& port(u32 number) { return ports_[number - 1]; }

    /// Tells ib_core's clients, from any context. Port zero is the whole device.
    void announce(ib_event_type type, u32 port);

    Card& card;
    ib_device_attr limits{};
    /// Runs consumers' handlers. Storage drivers wait for it while they reclaim memory.
    WorkQueue handlers;
    Groups groups{card};
    Guarded<List<CompletionQueue, &CompletionQueue::on_device>, Mutex> kernel_cqs{
        lock_class<"hermon.cqs">};
    Guarded<prm::NodeDescription, Mutex> description{lock_class<"hermon.description">};

private:
    void on_port_change(unsigned port, bool active) override;
    void on_failure() override;

    static void fill_operations(ib_device_ops& operations);
    Result<> identify();
    Result<> query(ib_device_attr& attributes, ib_udata* user) const;
    Result<> modify(int mask, const ib_device_modify& wanted);

    ib_device* core_ = nullptr;
    bool registered_ = false;
    /// ib_core takes events only between setting its caches up and tearing them down.
    Guarded<bool> announcing_{lock_class<"hermon.announcing">};
    std::array<Port, prm::max_ports> ports_{{{*this, 1}, {*this, 2}}};
};

/// In capabilities.cpp.
ib_device_attr limits_of(const Card& card, const NodeInfo& node);

// Each of these fills in the operations that its file has.
void provide_addresses(ib_device_ops& operations);
void provide_contexts(ib_device_ops& operations);
void provide_cqs(ib_device_ops& operations);
void provide_ports(ib_device_ops& operations);
void provide_qps(ib_device_ops& operations);
void provide_regions(ib_device_ops& operations);
void provide_srqs(ib_device_ops& operations);
void provide_sysfs(ib_device_ops& operations);

} // namespace cmxx::hermon::verbs
