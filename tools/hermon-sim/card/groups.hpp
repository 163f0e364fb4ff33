// SPDX-License-Identifier: GPL-2.0
/// Multicast groups: a hash table in ICM, whose chains the driver maintains.
#pragma once

#include "card/icm.hpp"

namespace cmxx::sim {

class Groups {
public:
    Groups(const Icm& icm, const prm::HcaParameters& parameters);

    u32 hash(const Gid& gid) const;
    size_t entry_size() const { return size_t{1} << log_entry_size_; }
    void read(u32 index, std::span<u8> entry) const { icm_.read(locate(index), entry); }
    void write(u32 index, Bytes entry) { icm_.write(locate(index), entry); }

    std::vector<prm::GroupMember> members_of(const Gid& gid) const;

private:
    u64 locate(u32 index) const;

    const Icm& icm_;
    u64 base_;
    unsigned log_entry_size_;
    unsigned log_buckets_;
    unsigned log_entries_;
};

} // namespace cmxx::sim
