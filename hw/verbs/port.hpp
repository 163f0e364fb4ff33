// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/verbs/management.hpp"
#include "kernel/lock.hpp"

namespace cmxx::hermon::verbs {

class Device;

/// A port's management agents are in the firmware, but their MADs all pass through the driver.
/// So the driver learns of a subnet manager's changes by reading along.
class Port : Pinned {
public:
    Port(Device& device, u8 number) : device_(device), number_(number) {}

    Result<> open();

    /// While the device is registered.
    Result<> forward_traps();
    void stop_forwarding_traps();

    u32 gid_count() const;
    u32 p_key_count() const;
    /// In any context.
    u8 lane_of(u8 service_level) const { return lanes_.load() >> (60 - 4 * service_level) & 0xf; }

    template <class Attribute> Result<Attribute> get(SubnetAttribute attribute, u32 modifier = 0)
    {
        return attribute_in<Attribute>(TRY(get_data(attribute, modifier)));
    }

    Result<> query(ib_port_attr& attributes);
    Result<> query_gid(u32 index, ib_gid& gid);
    Result<> query_p_key(u32 index, u16& p_key);
    Result<> modify(int mask, const ib_port_modify& wanted);

    /// Returns ib_mad_result flags.
    int process(int flags, const ib_wc* arrival, const ib_grh* grh, const Smp& mad, Smp& answer);

private:
    /// ib_core reads tables an entry at a time, and the firmware gives them by the block.
    struct Block {
        static constexpr u32 none = ~0U;

        u32 modifier = none;
        Smp::Data data{};
    };

    struct Known {
        u64 gid_prefix = 0;
        u16 lid = 0;
        u16 manager_lid = 0;
        u8 manager_service_level = 0;
        Block guids;
        Block p_keys;
    };

    /// The agents that send on QP0 and QP1.
    using Senders = std::array<ib_mad_agent*, 2>;

    Result<Smp::Data> get_data(SubnetAttribute attribute, u32 modifier);
    template <class Table> Result<u64> entry(Block& block, SubnetAttribute attribute, u32 index);
    Result<> ask_firmware(int flags, const ib_wc* arrival, const ib_grh* grh, const Smp& mad,
                          Smp& answer);
    void read_lanes();
    void learn_from_set(const Smp& mad, const Smp& answer);
    void learn(Known& known, const PortInfo& info);
    Result<> forward_trap(const Smp& trap);

    Device& device_;
    const u8 number_;
    Atomic<u64> lanes_;
    Guarded<Known, Mutex> known_{lock_class<"hermon.port">};
    Guarded<Senders, Mutex> senders_{lock_class<"hermon.traps">};
};

} // namespace cmxx::hermon::verbs
