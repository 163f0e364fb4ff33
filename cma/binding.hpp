// SPDX-License-Identifier: GPL-2.0
/// Bind lists: which ids have which port, of which port space, in which network namespace.
#pragma once

#include "kernel/address.hpp"
#include "kernel/memory.hpp"
#include "kernel/table.hpp"

namespace cmxx::cma {

struct rdma_id_private;

/// One port space of one namespace. It knows which ports have any id on them.
class PortSpace {
public:
    /// Makes it on first use.
    static Result<PortSpace*> of(net& space, rdma_ucm_port_space kind);
    /// Null if nothing was ever bound there.
    static PortSpace* find(net& space, u32 kind);

    /// Whether the service id names a port of any port space.
    static bool has_service(u64 service_id);

    void mark(u16 port, bool used);
    /// The first unused port from `start` on, going round within `low` to `high`; zero if none.
    u16 next_unused(u32 start, u32 low, u32 high);
    /// Steps through the ports, so that sharing them costs one try each and not a search.
    u32 next_turn() { return turn_.add(1); }
    void skip_turns(u32 count) { turn_.add(count); }

private:
    static constexpr u32 word_bits = 64;

    u16 scan(u32 first, u32 last) const;

    std::array<Atomic<u64>, 65536 / word_bits> used_;
    /// A search found nothing, and nothing has been freed since.
    Atomic<bool> exhausted_;
    Atomic<u32> turn_;
};

struct PortKey {
    bool operator==(const PortKey&) const = default;

    const PortSpace* space;
    u64 port;
};

/// An id's place on a bind list, which is all the bindings with one key.
class Binding {
public:
    /// Takes the port in the id's source address, or an unused one if that is zero.
    Result<> claim();
    /// A listener cannot share, whatever it agreed to before.
    Result<> claim_for_listening();
    void release();

    rdma_id_private& id();
    PortKey key() const { return {space_, port_}; }

    bool reuse_address = false;
    /// Keeps to one address family. Unless chosen, it follows from the address that is bound.
    bool family_only = false;
    bool family_only_chosen = false;

private:
    u16 port_ = 0;
    PortSpace* space_ = nullptr;

public:
    TableHook hook;
    using Lists = Table<Binding, &Binding::hook, &Binding::key, TaskSpinLock>;

private:
    Result<> claim_named(u16 port);
    Result<> claim_unnamed();
    Result<> check_conflicts(const Lists::Slot& list, bool reusing);
    bool can_share_with(Binding& other);
    void join(Lists::Slot& list, u16 port);
};

} // namespace cmxx::cma
