// SPDX-License-Identifier: GPL-2.0
/// Everything that ib_cm has one of.
#pragma once

#include "kernel/handoff.hpp"
#include "mad/connection.hpp"

namespace cmxx::mad {

/// Members are torn down from the last to the first.
struct Module {
    Result<> start();

    Slab<Connection> connections;
    Table<Connection, &Connection::by_local_id, &Connection::local_id> by_local_id{
        lock_class<"ib_cm.by_local_id">};
    Table<Connection, &Connection::by_request, &Connection::request_key> by_request{
        lock_class<"ib_cm.by_request">};
    Table<Connection, &Connection::by_qp, &Connection::qp_key> by_qp{lock_class<"ib_cm.by_qp">};
    Table<Listener, &Listener::hook, &Listener::key> listeners{lock_class<"ib_cm.listeners">};

    /// Random at first, so that a peer does not take our ids for those from before a restart.
    Atomic<u32> next_local_id{get_random_u32()};
    Atomic<u64> assigned_services;

    /// Those whose timer has run out. Its context may not take their locks: some drivers make
    /// address handles under locks that softirqs can interrupt.
    Handoff<Connection> expired;
    work_struct expiry{};

    /// Read under RCU.
    Atomic<void (*)(const cmxx_refusal*)> refusal_watcher;

    CounterFiles counter_files;
    /// Calls the handlers that may block.
    WorkQueue events;
    /// What timers leave to do, which no handler may hold up.
    WorkQueue expiries;
    /// Waits for neighbours. Apart from `events`, so that dead senders hold up no handler.
    WorkQueue resolutions;

    Guarded<List<Device, &Device::hook>, Mutex> devices{lock_class<"ib_cm.devices">};
    NetDeviceNotifier interfaces;
    IbClient client;
};

extern constinit Global<Module> manager;

} // namespace cmxx::mad
