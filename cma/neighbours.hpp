// SPDX-License-Identifier: GPL-2.0
/// Tells RoCE ids when their destination's MAC changes, which leaves their QPs sending to nobody.
#pragma once

#include "base/list.hpp"
#include "kernel/address.hpp"
#include "kernel/table.hpp"

namespace cmxx::cma {

struct Neighbour;

/// An id's place among those that resolved one neighbour to one MAC.
class NeighbourWatch {
public:
    Result<> start();
    void stop();

    ListHook hook;

private:
    Neighbour* neighbour_ = nullptr;
};

struct NeighbourKey {
    bool operator==(const NeighbourKey&) const = default;

    const net* space;
    u64 interface;
    Gid address;
};

/// Grouping by MAC makes an update that changes nothing cost the same for any number of ids.
struct Neighbour {
    using Mac = std::array<u8, ETH_ALEN>;

    NeighbourKey key() const { return where; }

    NeighbourKey where;
    /// The last that its ids were told of.
    Mac mac;
    List<NeighbourWatch, &NeighbourWatch::hook> watchers{};
    TableHook hook{};
};

/// A netevent notifier.
int on_neighbour_event(notifier_block*, unsigned long event, void* subject);

} // namespace cmxx::cma
