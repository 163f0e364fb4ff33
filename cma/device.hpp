// SPDX-License-Identifier: GPL-2.0
/// The devices that ids can use, and what happens to their ids when they go.
#pragma once

#include "cma/id.hpp"
#include "kernel/registration.hpp"

namespace cmxx::cma {

class Backend;

struct DevicePort {
    ib_port_state state() const;
    bool is_active() const { return state() == IB_PORT_ACTIVE; }

    Device* device = nullptr;
    const Backend* backend = nullptr;
    u32 number = 0;
    abi::Transport transport{};
    /// The defaults that configfs sets.
    Atomic<ib_gid_type> gid_type;
    Atomic<u8> service_type;
};

/// `none` for a port that has no connection manager.
abi::Transport transport_of(ib_device& device, u32 port);

class Device : Pinned {
public:
    explicit Device(ib_device& raw) : raw_(raw) {}
    ~Device();

    /// For ib_core's client callbacks.
    static Result<> add(ib_device& raw);
    static void remove(Device& device);

    /// For a caller who knows that the device cannot be gone yet. Null if it is not one of ours.
    static Device* of(ib_device& raw);

    ib_device& raw() const { return raw_; }
    /// Those that have a connection manager, of which there is at least one.
    std::span<DevicePort> ports() const { return {ports_, port_count_}; }
    DevicePort* port(u32 number) const;

    /// Removal waits until each id that has entered has left.
    Result<> enter(rdma_id_private& id, DevicePort& port, GidEntry source_gid);
    void leave(rdma_id_private& id);

    enum class Tenants : u8 { nobody, programs, everyone };
    /// Announces the removal to those ids, and lets no more of them in.
    void evict(Tenants tenants);

private:
    friend class DeviceList;

    static bool includes(Tenants tenants, const Id& id)
    {
        return tenants >= (id.is_user() ? Tenants::programs : Tenants::everyone);
    }

    Result<> open();

    ib_device& raw_;
    DevicePort* ports_ = nullptr;
    u32 port_count_ = 0;
    Guarded<Tenants, TaskSpinLock> evicted_{lock_class<"rdma_cm.device">};
    Gate users_;
    Atomic<Device*> next_;
    IbEventHandler events_;
};

/// In order of arrival. Read under RCU or the topology mutex, and changed under that mutex.
class DeviceList {
public:
    struct Iterator {
        Device& operator*() const { return *at; }
        void operator++() { at = at->next_.load(); }
        bool operator==(const Iterator&) const = default;
        Device* at;
    };

    Iterator begin() const { return {first_.load()}; }
    Iterator end() const { return {nullptr}; }

    void append(Device& device) { link_to(nullptr).store(&device); }
    /// Readers may see it until a grace period has passed.
    void remove(Device& device) { link_to(&device).store(device.next_.load()); }

private:
    Atomic<Device*>& link_to(const Device* device)
    {
        Atomic<Device*>* link = &first_;
        while (link->load() != device)
            link = &link->load()->next_;
        return *link;
    }

    Atomic<Device*> first_;
};

} // namespace cmxx::cma
