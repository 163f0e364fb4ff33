// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/portmap/peers.hpp"

#include "kernel/memory.hpp"
#include "kernel/work.hpp"

namespace cmxx::iwarp {
namespace {

constexpr size_t most_peers = 4096;
/// Longer than TCP goes on repeating a SYN.
constexpr u64 lifetime_microseconds = 180'000'000;

} // namespace

Peers::~Peers()
{
    entries_.lock()->trim(0);
}

Result<> Peers::remember(const Translation& translation)
{
    auto peer = TRY(Box<Peer>::make(GFP_KERNEL, translation, coarse_now() + lifetime_microseconds));
    auto entries = entries_.lock();
    if (Peer* earlier = entries->find(peer->key()))
        entries->drop(*earlier);
    entries->trim(most_peers - 1);
    entries->by_key.insert(*peer);
    entries->by_age.push_back(*peer.leak());
    ++entries->count;
    return {};
}

Result<Endpoint> Peers::take(const Endpoint& mapped_local, const Endpoint& mapped_remote)
{
    auto entries = entries_.lock();
    entries->trim(entries->count);
    Peer* peer = entries->find({mapped_local, mapped_remote});
    TRY(require(peer, ENOENT));
    const Endpoint real = peer->real;
    entries->drop(*peer);
    return real;
}

void Peers::Entries::drop(Peer& peer)
{
    by_key.erase(peer);
    peer.by_age.unlink();
    --count;
    deallocate(&peer);
}

void Peers::Entries::trim(size_t most)
{
    const u64 now = coarse_now();
    for (Peer& oldest : by_age) {
        if (count <= most && oldest.expiry > now)
            break;
        drop(oldest);
    }
}

} // namespace cmxx::iwarp
