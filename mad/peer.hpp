// SPDX-License-Identifier: GPL-2.0
/// A remote port as one of ours reaches it. Every connection that goes that way shares the peer's
/// address handle and its pacer.
#pragma once

#include "kernel/memory.hpp"
#include "kernel/route.hpp"
#include "kernel/table.hpp"
#include "mad/proto/pacer.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::mad {

class Port;

/// An address vector without its flow label, which differs from one connection to the next.
/// It includes the next hop's MAC, so a neighbour that changes its MAC is simply another peer.
struct PeerKey {
    static PeerKey of(const rdma_ah_attr& vector);
    bool operator==(const PeerKey&) const = default;

    const ib_gid_attr* source;
    Gid destination;
    /// The union of MAC and LIDs.
    u64 link;
    u8 source_index;
    u8 hop_limit;
    u8 traffic_class;
    u8 service_level;
    u8 rate;
    u8 flags;
    u16 type;
};

/// An ib_ah, which each send in flight keeps alive.
class AddressHandle : public Counted<AddressHandle> {
public:
    ~AddressHandle();
    ib_ah* handle = nullptr;
    /// Set if it counts among that port's kept handles.
    Port* keeper = nullptr;
};

/// A zeroed MAD that is addressed and ready to be filled in and posted.
class Envelope {
public:
    Envelope() = default;
    explicit Envelope(ib_mad_send_buf* buffer) : buffer_(buffer) {}
    Envelope(Envelope&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
    ~Envelope();

    wire::Mad& mad() { return *static_cast<wire::Mad*>(buffer_->mad); }
    const ib_mad_send_buf& buffer() const { return *buffer_; }
    /// On success the buffer comes back to the port's send callback.
    Result<> post();
    ib_mad_send_buf& leak() { return *std::exchange(buffer_, nullptr); }

private:
    ib_mad_send_buf* buffer_ = nullptr;
};

class Peer : public Counted<Peer> {
public:
    Peer(Port& port, const rdma_ah_attr& vector);
    ~Peer();

    Port& port() const { return *port_; }
    PeerKey key() const { return key_; }
    /// Does not hold the source GID: it is good for as long as the peer is and the port is open.
    rdma_ah_attr address_vector(u32 flow_label) const;

    /// The caller stays within one RCU section until the envelope is gone.
    Result<Envelope> envelope(u32 remote_qpn, u16 pkey_index);

    bool has_lost_its_source() const;
    /// The next send makes a new handle.
    void drop_handle();
    /// Lets go of everything that belongs to the device.
    void leave_device();

    Guarded<proto::Pacer> pacer;
    TableHook hook;

private:
    struct DeviceResources {
        GidEntry source;
        Ref<AddressHandle> handle;
    };

    Result<Ref<AddressHandle>> handle(ib_pd& domain);

    Ref<Port> port_;
    PeerKey key_;
    Guarded<DeviceResources> resources_{lock_class<"ib_cm.peer.resources">};
};

/// A port's peers. One that no connection uses stays for a while, with what it has measured.
class PeerCache {
public:
    /// Idle peers are dropped when the cache has grown by this many, or has doubled if that is
    /// more.
    static constexpr u32 least_growth = 1024;

    PeerCache();

    /// Does not sleep.
    Result<Ref<Peer>> find(Port& port, const rdma_ah_attr& vector);
    /// After an address change.
    void flush();
    void close();

private:
    /// Calls `keep` on each peer that stays.
    void evict_idle(const auto& keep);
    void evict_stranded();
    void look_again();

    Table<Peer, &Peer::hook, &Peer::key> table_{lock_class<"ib_cm.peers">};
    Atomic<int> room_{least_growth};
    /// A deleted GID keeps its index while a peer holds it, so such peers go once they are idle.
    delayed_work second_look_{};
    bool closed_ = false;
};

} // namespace cmxx::mad
