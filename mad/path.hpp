// SPDX-License-Identifier: GPL-2.0
/// Between path records, the paths in messages, and the routes that packets take.
#pragma once

#include "mad/packet.hpp"
#include "mad/wire/inspect.hpp"

namespace cmxx::mad {

/// How one connection reaches its peer.
struct Route {
    /// `source` may be null, and is then looked up on `device`.
    static Result<Route> along(ib_device& device, sa_path_rec& path, const ib_gid_attr* source);
    static Result<Route> back_to(Port& port, const Packet& packet, const rdma_ah_attr& sender);

    Port& port() const { return peer->port(); }
    /// For a QP. It holds no reference.
    rdma_ah_attr data_vector() const;

    Ref<Peer> peer;
    u32 flow_label = 0;
    u16 pkey_index = 0;
    /// Through a router, data may take another first hop than management packets do.
    u16 data_lid = 0;
};

/// `inbound` is the path in the other direction, if the subnet administrator gave one.
void describe_path(const sa_path_rec& path, const sa_path_rec* inbound, u8 adapter_delay,
                   wire::RequestPath& described);

/// The paths of a received request, from our side. `sender` is where the packet came from.
sa_path_rec primary_path(Port& port, const Packet& request, const rdma_ah_attr& sender);
sa_path_rec alternate_path(const Packet& request, const sa_path_rec& primary);
sa_path_rec loaded_path(Port& port, const Packet& lap, u16 pkey, u8 mtu);

/// A router's sender cannot know the LIDs on our subnet; the packet's own stand in for them.
void localise_paths(const Packet& request);

/// Consumers know a port by its first GID, not by the one that carries a long LID.
void restore_port_gid(Port& port, sa_path_rec& path);

} // namespace cmxx::mad
