// SPDX-License-Identifier: GPL-2.0
/// The attributes that the agents serve. IBA 14.2.5 and 16.1.3.
#pragma once

#include "hw/prm/subnet.hpp"

namespace cmxx::sim {

using prm::NodeInfo;
using prm::PortInfo;
using prm::SubnetAttribute;

struct SwitchInfo {
    Be16 linear_capacity;
    Be16 random_capacity;
    Be16 multicast_capacity;
    Be16 linear_top;
    std::array<u8, 3> default_ports;
    union {
        Bits<u8, 7, 3> lifetime;
        Bits<u8, 2, 2> port_state_changed;
    };
};
static_assert(sizeof(SwitchInfo) == 12);

struct Notice {
    union {
        Bits<u32, 31, 31> is_generic;
        Bits<u32, 30, 24> type;
        Bits<u32, 23, 0> producer;
    };
    Be16 trap;
    Be16 issuer;
    Be16 toggle_and_count;
    union {
        struct {
            Be16 lid;
        } link;
        struct {
            Be16 reserved;
            Be16 lid;
            Be16 other_changes;
            Be32 mask;
        } capabilities;
    };
};

enum class PerformanceAttribute : u16 {
    class_port_info = 0x01,
    port_counters = 0x12,
    wide_port_counters = 0x1d,
};

struct ClassPortInfo {
    u8 base_version;
    u8 class_version;
    Be16 capabilities;
    Bits<u32, 4, 0> response_time;
};

struct CounterSelection {
    u8 reserved;
    u8 port;
    Be16 counters;
};

struct NarrowCounters {
    CounterSelection selection;
    Be16 symbol_errors;
    u8 link_recoveries;
    BigEndian<u8> link_downed;
    Be16 receive_errors;
    Be16 remote_errors;
    Be16 relay_errors;
    Be16 discards;
    std::array<u8, 8> other_errors;
    Be32 sent_words;
    Be32 received_words;
    Be32 sent_packets;
    Be32 received_packets;
};
static_assert(sizeof(NarrowCounters) == 40);

struct WideCounters {
    CounterSelection selection;
    Be32 reserved;
    Be64 sent_words;
    Be64 received_words;
    Be64 sent_packets;
    Be64 received_packets;
};

} // namespace cmxx::sim
