// SPDX-License-Identifier: GPL-2.0
#include "cma/neighbours.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

Neighbour::Mac mac_at(const void* bytes)
{
    Neighbour::Mac mac;
    __builtin_memcpy(mac.data(), bytes, mac.size());
    return mac;
}

bool same_mac(const Neighbour::Mac& one, const Neighbour::Mac& other)
{
    return __builtin_memcmp(one.data(), other.data(), one.size()) == 0;
}

} // namespace

Result<> NeighbourWatch::start()
{
    rdma_id_private& id = owner_of(&rdma_id_private::neighbour_watch, *this);
    const rdma_dev_addr& link = id.link();
    const NeighbourKey key{link.net, static_cast<u64>(link.bound_dev_if), id.destination().host()};
    const Neighbour::Mac mac = mac_at(link.dst_dev_addr);

    auto slot = manager->neighbours.lock(key);
    Neighbour* group = slot.find_if([&](const Neighbour& each) { return same_mac(each.mac, mac); });
    if (!group) {
        group = TRY(Box<Neighbour>::make(GFP_ON_CREDIT, key, mac)).leak();
        slot.insert(*group);
    }
    group->watchers.push_back(*this);
    neighbour_ = group;
    return {};
}

void NeighbourWatch::stop()
{
    Neighbour* group = std::exchange(neighbour_, nullptr);
    if (!group)
        return;
    auto slot = manager->neighbours.lock(group->key());
    hook.unlink();
    if (group->watchers.empty()) {
        slot.erase(*group);
        deallocate(group);
    }
}

int on_neighbour_event(notifier_block*, unsigned long event, void* subject)
{
    if (event != NETEVENT_NEIGH_UPDATE)
        return NOTIFY_DONE;
    const auto& entry = *static_cast<const neighbour*>(subject);
    Address address = Address::any(neighbour_family(&entry));
    // An entry that is not valid has no MAC to compare.
    if (!address.is_ip() || !(entry.nud_state & NUD_VALID))
        return NOTIFY_DONE;
    __builtin_memcpy(address.ip(), entry.primary_key, address.family == AF_INET ? 4 : sizeof(Gid));

    const Neighbour::Mac mac = mac_at(entry.ha);
    const NeighbourKey key{dev_net(entry.dev), static_cast<u64>(entry.dev->ifindex),
                           address.host()};
    manager->neighbours.lock(key).find_if([&](Neighbour& group) {
        if (!same_mac(std::exchange(group.mac, mac), mac))
            for (NeighbourWatch& watch : group.watchers)
                owner_of(&rdma_id_private::neighbour_watch, watch)
                    .raise_later(Notice::neighbour_moved);
        return false;
    });
    return NOTIFY_DONE;
}

} // namespace cmxx::cma
