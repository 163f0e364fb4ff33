// SPDX-License-Identifier: GPL-2.0
#include "cma/inspect/journal.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;

bool same_end(const abi::Endpoint& one, const abi::Endpoint& other, bool with_port)
{
    return __builtin_memcmp(one.host.data(), other.host.data(), one.host.size()) == 0 &&
           (!with_port || one.port == other.port);
}

/// A client's port differs from one attempt to the next, and says nothing of the failure.
bool is_repeat(const Incident& earlier, const Incident& later)
{
    const abi::Failure& one = earlier.record;
    const abi::Failure& other = later.record;
    const bool is_client = !one.passive && one.remote.family;
    return one.cause == other.cause && one.status == other.status && one.call == other.call &&
           one.transport == other.transport && one.port_space == other.port_space &&
           one.passive == other.passive && same_end(one.local, other.local, !is_client) &&
           same_end(one.remote, other.remote, is_client) &&
           __builtin_memcmp(one.device.data(), other.device.data(), one.device.size()) == 0 &&
           earlier.owner.is(later.owner);
}

/// A look-up's status is no reject reason, and iWARP gives an errno.
bool is_reject(const abi::Failure& failure)
{
    return failure.status > 0 && !failure.datagram &&
           one_of(failure.cause, Cause::peer_has_no_listener, Cause::peer_rejected,
                  Cause::peer_found_stale, Cause::peer_gave_up, Cause::peer_rejected_for_reason);
}

} // namespace

void Journal::Ring::add(Incident& incident)
{
    last_at = incident.last_at;
    for (u32 back = 0; back < merge_depth; ++back) {
        if (const Box<Incident>& earlier = latest(back); earlier && is_repeat(*earlier, incident)) {
            incident.first_at = earlier->first_at;
            incident.record.count += min(earlier->record.count, ~incident.record.count);
            *earlier = std::move(incident);
            return;
        }
    }
    Box<Incident>& oldest = latest(ring_size - 1);
    if (!oldest)
        oldest = Box<Incident>::make(GFP_ON_CREDIT).take();
    if (!oldest)
        return;
    *oldest = std::move(incident);
    ++written;
}

Box<Journal::Ring>& Journal::Contents::ring_for(const Party& owner)
{
    if (owner.uid == 0)
        return rings[number(owner.kind)];
    const auto last_use = [](const Box<Ring>& ring) { return ring ? ring->last_at : 0; };
    const auto users = std::span(rings).last(most_users);
    Box<Ring>* idlest = &users.front();
    for (Box<Ring>& ring : users) {
        if (ring && ring->uid == owner.uid)
            return ring;
        if (last_use(ring) < last_use(*idlest))
            idlest = &ring;
    }
    return *idlest = {};
}

void Journal::add(Incident& incident, u64 now)
{
    const abi::Failure& failure = incident.record;
    incident.first_at = incident.last_at = now;

    const auto contents = contents_.lock();
    Counts& counts = contents->counts[number(failure.transport)];
    counts.failures[number(failure.cause)] += failure.count;
    if (is_reject(failure)) {
        const auto reason = static_cast<size_t>(failure.status);
        counts.rejects[reason < counts.rejects.size() ? reason : 0] += failure.count;
    }

    Box<Ring>& ring = contents->ring_for(incident.owner);
    if (!ring)
        ring = Box<Ring>::make(GFP_ON_CREDIT).take();
    if (!ring)
        return;
    ring->uid = incident.owner.uid;
    ring->add(incident);
}

std::optional<abi::Failure> Journal::find(u32& position, const Reader& reader, u64 now)
{
    const auto contents = contents_.lock();
    while (position / ring_size < contents->rings.size()) {
        const Box<Ring>& ring = contents->rings[position / ring_size];
        const Incident* incident = ring ? ring->slots[position % ring_size].get() : nullptr;
        // A ring fills from its start, and has one user.
        if (!incident || !incident->owner.answers_to(reader)) {
            position = round_up(position + 1, ring_size);
            continue;
        }
        abi::Failure failure = incident->record;
        failure.owner = incident->owner.shown_to(reader);
        failure.other = incident->other.shown_to(reader);
        failure.first_ago = now - min(incident->first_at, now);
        failure.last_ago = now - min(incident->last_at, now);
        return failure;
    }
    return {};
}

void Journal::count(abi::Statistics& statistics)
{
    const auto contents = contents_.lock();
    const Counts& counts = contents->counts[number(statistics.transport)];
    statistics.rejects = counts.rejects;
    statistics.failures = counts.failures;
}

} // namespace cmxx::cma
