// SPDX-License-Identifier: GPL-2.0
/// The attributes of the card's subnet management agent that a driver reads. IBA 14.2.5.
#pragma once

#include "base/endian.hpp"

namespace cmxx::prm {

enum class SubnetAttribute : u16 {
    notice = 0x02,
    node_description = 0x10,
    node_info = 0x11,
    switch_info = 0x12,
    guid_info = 0x14,
    port_info = 0x15,
    pkey_table = 0x16,
    lane_mapping = 0x17,
    lane_arbitration = 0x18,
    linear_forwarding = 0x19,
    multicast_forwarding = 0x1b,
    manager_info = 0x20,
};

struct NodeInfo {
    u8 base_version;
    u8 class_version;
    u8 type;
    u8 port_count;
    Be64 system_guid;
    Be64 node_guid;
    Be64 port_guid;
    Be16 partition_capacity;
    Be16 device_id;
    Be32 revision;
    union {
        Bits<u32, 31, 24> local_port;
        Bits<u32, 23, 0> vendor;
    };
};
static_assert(sizeof(NodeInfo) == 40);

struct PortInfo {
    Be64 mkey;
    Be64 gid_prefix;
    Be16 lid;
    Be16 sm_lid;
    Be32 capabilities;
    Be16 diagnostic_code;
    Be16 mkey_lease;
    u8 local_port;
    u8 width_enabled;
    u8 width_supported;
    u8 width_active;
    union {
        Bits<u32, 31, 28> speed_supported;
        Bits<u32, 27, 24> state;
        Bits<u32, 23, 20> physical_state;
        Bits<u32, 19, 16> state_when_down;
        Bits<u32, 15, 14> mkey_protection;
        Bits<u32, 10, 8> lmc;
        Bits<u32, 7, 4> speed_active;
        Bits<u32, 3, 0> speed_enabled;
    };
    union {
        Bits<u16, 15, 12> neighbor_mtu;
        Bits<u16, 11, 8> sm_service_level;
        Bits<u16, 7, 4> lane_capability;
    };
    u8 high_priority_limit;
    u8 high_arbitration_capacity;
    u8 low_arbitration_capacity;
    union {
        Bits<u8, 7, 4> init_type_reply;
        Bits<u8, 3, 0> mtu_capability;
    };
    u8 stall_and_lifetime;
    Bits<u8, 7, 4> operational_lanes;
    Be16 mkey_violations;
    Be16 pkey_violations;
    Be16 qkey_violations;
    u8 guid_capacity;
    union {
        Bits<u8, 7, 7> reregister;
        Bits<u8, 4, 0> subnet_timeout;
    };
    Bits<u8, 4, 0> response_time;
    u8 error_thresholds;
};
static_assert(sizeof(PortInfo) == 54);

} // namespace cmxx::prm
