// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cma/iwarp/portmap/daemon.hpp"
#include "kernel/table.hpp"

namespace cmxx::iwarp {

/// The real addresses of peers that have asked the daemon for a listener's port, and so are about
/// to connect. Any host can ask and then stay away, so entries are limited in number and in age.
class Peers : Pinned {
public:
    ~Peers();

    Result<> remember(const Translation& translation);
    /// Each entry serves one connection.
    Result<Endpoint> take(const Endpoint& mapped_local, const Endpoint& mapped_remote);

private:
    struct Key {
        bool operator==(const Key&) const = default;

        Endpoint mapped_local;
        Endpoint mapped_remote;
    };

    struct Peer {
        Peer(const Translation& translation, u64 expiry)
            : wire{translation.mapped_local, translation.mapped_remote}, real(translation.remote),
              expiry(expiry)
        {
        }
        Key key() const { return wire; }

        TableHook by_key;
        ListHook by_age;
        Key wire;
        Endpoint real;
        u64 expiry;
    };

    struct Entries {
        Peer* find(const Key& key) { return by_key.lock(key).find(); }
        void drop(Peer& peer);
        /// Drops the oldest until at most `most` are left and none has expired.
        void trim(size_t most);

        Table<Peer, &Peer::by_key, &Peer::key> by_key{lock_class<"iw_cm.peer_table">};
        List<Peer, &Peer::by_age> by_age;
        size_t count = 0;
    };

    Guarded<Entries, Mutex> entries_{lock_class<"iw_cm.peers">};
};

} // namespace cmxx::iwarp
