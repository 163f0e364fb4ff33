// SPDX-License-Identifier: GPL-2.0
/// A path as the subnet administrator sends it, which is how programs get it. IBA 15.2.5.16.
///
/// librdmacm asks for this twice in each connection, and ib_sa_pack_path(), which interprets a
/// table of fields, costs as much as the rest of both commands.
#pragma once

#include "base/gid.hpp"
#include "kernel/linux.hpp"

namespace cmxx::user {

struct PathRecord {
    /// Over zeros.
    void pack(const sa_path_rec& path)
    {
        service_id = network_order(path.service_id);
        destination_gid = Gid::of(path.dgid);
        source_gid = Gid::of(path.sgid);
        destination_lid = network_order(path.ib.dlid);
        source_lid = network_order(path.ib.slid);
        raw_traffic = path.ib.raw_traffic;
        flow_label = network_order(path.flow_label);
        hop_limit = path.hop_limit;
        traffic_class = path.traffic_class;
        reversible = path.reversible;
        path_count = path.numb_path;
        pkey = network_order(path.pkey);
        qos_class = network_order(path.qos_class);
        service_level = path.sl;
        mtu.set(path.mtu_selector, path.mtu);
        rate.set(path.rate_selector, path.rate);
        packet_lifetime.set(path.packet_life_time_selector, path.packet_life_time);
        preference = path.preference;
    }

    /// A value, and whether it is exact or a bound.
    union Selected {
        void set(u8 how, u8 what)
        {
            selector = how;
            value = what;
        }

        Bits<u8, 7, 6> selector;
        Bits<u8, 5, 0> value;
    };

    Be64 service_id;
    Gid destination_gid;
    Gid source_gid;
    Be16 destination_lid;
    Be16 source_lid;
    union {
        Bits<u32, 31, 31> raw_traffic;
        Bits<u32, 27, 8> flow_label;
        Bits<u32, 7, 0> hop_limit;
    };
    u8 traffic_class;
    union {
        Bits<u8, 7, 7> reversible;
        Bits<u8, 6, 0> path_count;
    };
    Be16 pkey;
    union {
        Bits<u16, 15, 4> qos_class;
        Bits<u16, 3, 0> service_level;
    };
    Selected mtu;
    Selected rate;
    Selected packet_lifetime;
    u8 preference;
    std::array<u8, 6> reserved;
};
static_assert(sizeof(PathRecord) == sizeof(ib_path_rec_data::path_rec));

} // namespace cmxx::user
