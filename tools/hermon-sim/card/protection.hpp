// SPDX-License-Identifier: GPL-2.0
/// Regions and windows. Their MPTs live in ICM and are read on every use, so that what a driver
/// writes there counts, and none of it is trusted.
#pragma once

#include "card/table.hpp"
#include "hw/prm/wqe.hpp"

namespace cmxx::sim {

/// On whose behalf memory is reached.
struct Accessor {
    u32 pd;
    u32 qpn;
    bool may_use_reserved_lkey;
};

struct KeyedRange {
    u32 key;
    u64 address;
    u64 length;
};

class Protection {
public:
    Protection(const Icm& icm, const prm::HcaParameters& parameters);

    /// The range, if `who` has `right` to it. A remote right makes the key an R_Key.
    Buffer open(const Accessor& who, const KeyedRange& range, u8 right) const;
    /// The ring of a queue, which no key protects.
    Buffer open_queue(const prm::QueuePages& pages, u64 start) const;

    void enable(u32 index, prm::Mpt mpt);
    prm::Mpt query(u32 index) const;
    void disable(u32 index);
    void write_mtts(u64 offset, Bytes entries);

    void bind(const Accessor& who, const prm::BindSegment& request);
    void fast_register(const Accessor& who, const prm::FastRegisterSegment& request);
    void invalidate(const Accessor& who, u32 key, bool by_peer);

private:
    struct Entry : prm::Mpt {
        u64 address;
    };

    Entry at(u32 index) const;
    bool is_enabled(const Entry& entry, u32 index) const;
    /// By the index in the key alone.
    Entry named_by(u32 key) const;
    /// Also checks the rest of the key, the state and the domain.
    Entry unlocked_by(const Accessor& who, u32 key) const;
    void save(const Entry& entry);
    void unbind(Entry& window);
    Buffer translate(const prm::Mpt& region, u64 address) const;

    const Icm& icm_;
    IcmTable mpts_;
    u64 mtts_;
    bool windows_enabled_;
};

} // namespace cmxx::sim
