// SPDX-License-Identifier: GPL-2.0
#include "cma/binding.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

constexpr std::array kinds{RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IPOIB, RDMA_PS_IB};
constexpr u64 port_mask = 0xffff;

Atomic<PortSpace*>* slot_for(net& space, u64 kind)
{
    for (size_t index = 0; index < kinds.size(); ++index)
        if (kinds[index] == kind)
            return &Namespace::of(space).spaces[index];
    return nullptr;
}

/// An AF_IB address names its port space in its service id, and may leave part of that open.
Result<rdma_ucm_port_space> settle_service(Address& address, rdma_ucm_port_space wanted)
{
    const u64 mask = address.ib.service_mask & ~port_mask;
    for (const rdma_ucm_port_space kind : {RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP}) {
        const u64 prefix = u64{kind} << 16;
        if (one_of(wanted, kind, RDMA_PS_IB) && ((address.ib.service_id ^ prefix) & mask) == 0) {
            address.ib.service_id = prefix | address.port();
            address.ib.service_mask = ~0ULL;
            return kind;
        }
    }
    return Error{EPROTONOSUPPORT};
}

bool are_distinct(const Address& one, const Address& other)
{
    return !one.is_wildcard() && !other.is_wildcard() && !one.same_host(other);
}

} // namespace

PortSpace* PortSpace::find(net& space, u32 kind)
{
    const auto* slot = slot_for(space, kind);
    return slot ? slot->load() : nullptr;
}

bool PortSpace::has_service(u64 service_id)
{
    return slot_for(init_net, service_id >> 16) != nullptr;
}

Result<PortSpace*> PortSpace::of(net& space, rdma_ucm_port_space kind)
{
    auto* slot = slot_for(space, kind);
    TRY(require(slot, EPROTONOSUPPORT));
    if (!slot->load()) {
        auto made = TRY(Box<PortSpace>::make(GFP_KERNEL_ACCOUNT));
        if (slot->replace(nullptr, made.get()))
            made.leak();
    }
    return slot->load();
}

void PortSpace::mark(u16 port, bool used)
{
    const u64 bit = 1ULL << port % word_bits;
    if (used) {
        used_[port / word_bits].set_bits(bit);
        return;
    }
    used_[port / word_bits].clear_bits(bit);
    if (exhausted_.load())
        exhausted_.store(false);
}

u16 PortSpace::scan(u32 first, u32 last) const
{
    for (u32 port = first; port <= last; port = (port | (word_bits - 1)) + 1) {
        if (const u64 unused = ~used_[port / word_bits].load() >> port % word_bits) {
            port += std::countr_zero(unused);
            return port <= last ? port : 0;
        }
    }
    return 0;
}

u16 PortSpace::next_unused(u32 start, u32 low, u32 high)
{
    if (exhausted_.load())
        return 0;
    const u16 port = scan(start, high) ?: scan(low, start);
    if (!port)
        exhausted_.store(true);
    return port;
}

rdma_id_private& Binding::id()
{
    return owner_of(&rdma_id_private::binding, *this);
}

Result<> Binding::claim()
{
    rdma_id_private& self = id();
    Address& source = self.source();
    const rdma_ucm_port_space kind =
        source.family == AF_IB ? TRY(settle_service(source, self.id.ps)) : self.id.ps;
    space_ = TRY(PortSpace::of(self.network(), kind));
    if (!family_only_chosen)
        family_only = source.family == AF_INET ||
                      (source.family == AF_INET6 && net_binds_v6_only(&self.network()));
    return source.port() ? claim_named(source.port()) : claim_unnamed();
}

void Binding::join(Lists::Slot& list, u16 port)
{
    port_ = port;
    Address& source = id().source();
    if (source.family == AF_IB)
        source.ib.service_id = source.ib.service_id | port;
    else
        source.ip_port = port;
    list.insert(*this);
    space_->mark(port, true);
}

Result<> Binding::check_conflicts(const Lists::Slot& list, bool reusing)
{
    const Address& mine = id().source();
    int error = 0;
    Binding* holder = list.find_if([&](Binding& other) {
        const Address& theirs = other.id().source();
        if (&other == this || (reusing && other.reuse_address) ||
            (family_only && other.family_only && mine.family != theirs.family))
            return false;
        if (mine.is_wildcard() || theirs.is_wildcard())
            error = EADDRNOTAVAIL;
        else if (mine.same_host(theirs))
            error = EADDRINUSE;
        return error != 0;
    });
    if (holder) {
        const Party owner = manager->roster.owner_of(holder->id());
        id().history.blame(-error, abi::Cause::port_in_use, {.other = &owner});
    }
    return Error{error};
}

Result<> Binding::claim_named(u16 port)
{
    TRY(id().history.blame(require(port >= PROT_SOCK || may_bind_privileged_port(), EACCES),
                           abi::Cause::port_privileged));
    auto list = manager->bind_lists.lock({space_, port});
    TRY(check_conflicts(list, reuse_address));
    join(list, port);
    return {};
}

/// Whether the two connections could be told apart with the same local port.
bool Binding::can_share_with(Binding& other)
{
    rdma_id_private& mine = id();
    rdma_id_private& theirs = other.id();
    const u16 my_port = mine.destination().port();
    const u16 their_port = theirs.destination().port();
    return (my_port && their_port && my_port != their_port) ||
           are_distinct(mine.source(), theirs.source()) ||
           are_distinct(mine.destination(), theirs.destination());
}

Result<> Binding::claim_unnamed()
{
    int low = 0;
    int high = 0;
    inet_get_local_port_range(&id().network(), &low, &high);
    const u32 count = high - low + 1;
    const auto try_port = [&](u16 port) {
        auto list = manager->bind_lists.lock({space_, port});
        if (list.find_if([&](Binding& other) { return !can_share_with(other); }))
            return false;
        join(list, port);
        return true;
    };

    // This repeats only if another CPU takes the port first.
    while (const u16 port = space_->next_unused(low + get_random_u32() % count, low, high))
        if (try_port(port))
            return {};

    const u32 first = space_->next_turn();
    for (u32 tried = 0; tried < count; ++tried) {
        if (try_port(low + (first + tried) % count)) {
            space_->skip_turns(tried);
            return {};
        }
        cond_resched();
    }
    return id().history.blame<void>(Error{EADDRNOTAVAIL}, abi::Cause::no_free_port);
}

Result<> Binding::claim_for_listening()
{
    if (!reuse_address)
        return {};
    const auto list = manager->bind_lists.lock(key());
    TRY(check_conflicts(list, false));
    reuse_address = false;
    return {};
}

void Binding::release()
{
    if (!hook.linked())
        return;
    auto list = manager->bind_lists.lock(key());
    list.erase(*this);
    if (!list.find())
        space_->mark(port_, false);
}

} // namespace cmxx::cma
