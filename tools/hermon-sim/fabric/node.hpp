// SPDX-License-Identifier: GPL-2.0
/// What adapters and switches have in common: the state that a subnet manager reads and sets.
#pragma once

#include "fabric/link.hpp"
#include "fabric/management.hpp"

#include <string>

namespace cmxx::sim {

enum class PortState : u8 { down = 1, initialize, armed, active };
enum class PhysicalState : u8 { polling = 2, disabled = 3, link_up = 5 };

/// `state` is any change of `NodePort::state`.
enum class PortChange : u8 { state, lid, subnet_manager, reregister, pkeys, gids, capabilities };

inline constexpr size_t pkey_table_size = 128;
inline constexpr size_t gid_table_size = 32;
/// PortInfo's encodings of what every port can do: 4,096 bytes, 4X, and VL 0 to 7.
inline constexpr u8 mtu_capability = 5;
inline constexpr u8 link_width = 2;
inline constexpr u8 lane_capability = 4;

/// What the subnet manager sets. IBA 14.2.5.
struct PortSettings {
    Lid lid = 0;
    u8 lmc = 0;
    Lid sm_lid = 0;
    u8 sm_service_level = 0;
    u64 gid_prefix = 0xfe80ULL << 48;
    u64 mkey = 0;
    u16 mkey_lease = 0;
    u8 mkey_protection = 0;
    u8 neighbor_mtu = mtu_capability;
    u8 operational_lanes = lane_capability;
    u8 high_priority_limit = 0;
    u8 subnet_timeout = 0;
    u8 stall_and_lifetime = 0;
    u8 error_thresholds = 0;
    std::array<u16, pkey_table_size> pkeys{default_pkey};
    /// Entry 0 is not used: it is always the port's own GUID.
    std::array<u64, gid_table_size> alias_guids{};
    std::array<u8, 8> lane_of_level{0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67};
    std::array<std::array<u8, 64>, 4> arbitration{};
};

/// The card counts the two violations; the port counts the rest.
struct PortCounters {
    u64 pkey_violations = 0;
    u64 qkey_violations = 0;
    u64 mkey_violations = 0;
    u64 link_downed = 0;
    u64 relay_errors = 0;
    u64 discards = 0;
    u64 sent_words = 0;
    u64 received_words = 0;
    u64 sent_packets = 0;
    u64 received_packets = 0;
};

class NodePort : public LinkEnd {
public:
    static constexpr u32 is_subnet_manager = 1U << 1;
    /// Traps, SL mapping, a system image GUID, capability mask notices and re-registration.
    static constexpr u32 default_capabilities = 1U << 3 | 1U << 6 | 1U << 11 | 1U << 22 | 1U << 25;

    NodePort(u8 number, u64 guid) : number_(number), guid_(guid) {}

    u8 number() const { return number_; }
    u64 guid() const { return guid_; }
    Lid lid() const { return settings.lid; }
    /// Whether `lid` is one of the 2^LMC that the port answers to.
    bool owns(Lid lid) const;
    /// Nothing if the index is out of range or has no GUID.
    std::optional<Gid> gid(size_t index) const;

    PortState state() const { return state_; }
    PhysicalState physical_state() const;
    /// The subnet manager's request. False if the present state does not allow it.
    bool request_state(PortState state);

    /// The owner's consent to a link, as in INIT_PORT and CLOSE_PORT. It starts withheld.
    void set_enabled(bool enabled);
    /// The subnet manager's veto.
    void set_disabled(bool disabled);

    u32 capabilities() const { return capabilities_; }
    void set_capabilities(u32 mask);

    /// The agents call it after writing `settings`.
    virtual void changed(PortChange change) = 0;
    void reset();

    PortSettings settings;
    PortCounters counters;

protected:
    /// Whether the port's state lets the packet in. Counts it if so.
    bool admit(const Packet& packet);
    /// Puts the packet on the link if the port's state allows, and counts it either way.
    void transmit(Packet packet);
    void enter(PortState state);
    void retrain();

private:
    bool willing() const override { return enabled_ && !disabled_; }
    void link_changed(bool up) override;

    u8 number_;
    u64 guid_;
    PortState state_ = PortState::down;
    u32 capabilities_ = default_capabilities;
    bool enabled_ = false;
    bool disabled_ = false;
};

struct Query;

class Node : Pinned {
public:
    enum class Type : u8 { adapter = 1, fabric_switch };

    struct Identity {
        Type type;
        u8 last_port;
        u16 device_id;
        u64 guid;
    };

    Node(const Identity& identity, std::string description)
        : identity(identity), description(std::move(description))
    {
    }
    virtual ~Node() = default;

    u64 guid() const { return identity.guid; }
    bool is_switch() const { return identity.type == Type::fabric_switch; }
    bool has_port(u32 number) const
    {
        return number <= identity.last_port && (number || is_switch());
    }
    virtual NodePort& port(u8 number) = 0;
    /// The subnet management attributes.
    virtual MadStatus serve(Query& query);

    const Identity identity;
    /// The first 64 bytes are reported.
    std::string description;
};

} // namespace cmxx::sim
