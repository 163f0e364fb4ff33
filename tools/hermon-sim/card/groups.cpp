// SPDX-License-Identifier: GPL-2.0
#include "card/groups.hpp"

namespace cmxx::sim {

Groups::Groups(const Icm& icm, const prm::HcaParameters& parameters)
    : icm_(icm), base_(parameters.groups), log_entry_size_(parameters.log_group_size),
      log_buckets_(parameters.log_group_buckets), log_entries_(parameters.log_groups)
{
    insist(entry_size() > sizeof(prm::GroupHeader) && entry_size() <= prm::mailbox_size,
           Violation::format, "multicast entries of {} bytes", entry_size());
    insist(log_buckets_ <= log_entries_ && log_entries_ <= limits::log_groups, Violation::format,
           "2^{} multicast buckets in 2^{} entries", log_buckets_, log_entries_);
    icm.require(base_, entry_size() << log_buckets_, "multicast hash table");
}

u32 Groups::hash(const Gid& gid) const
{
    // Drivers always ask, so any function will do. This is FNV-1a.
    u32 hash = 0x811c9dc5;
    for (const u8 byte : gid.as<std::array<u8, sizeof gid>>())
        hash = (hash ^ byte) * 0x01000193;
    return (hash ^ hash >> 16) % (1U << log_buckets_);
}

u64 Groups::locate(u32 index) const
{
    insist(index < 1U << log_entries_, Violation::bounds, "there is no multicast entry {:#x}",
           index);
    return base_ + index * entry_size();
}

std::vector<prm::GroupMember> Groups::members_of(const Gid& gid) const
{
    u32 index = hash(gid);
    for (u32 step = 0; step < 1U << log_entries_; ++step) {
        const u64 address = locate(index);
        const auto header = icm_.load<prm::GroupHeader>(address);
        if (header.gid == gid && header.protocol == 0) {
            insist(header.members <= (entry_size() - sizeof header) / sizeof(prm::GroupMember),
                   Violation::bounds, "multicast entry {:#x} cannot hold {} members", index,
                   header.members);
            std::vector<prm::GroupMember> members(header.members);
            icm_.read(address + sizeof header, {reinterpret_cast<u8*>(members.data()),
                                                members.size() * sizeof(prm::GroupMember)});
            return members;
        }
        index = header.next;
        if (!index)
            return {};
    }
    refuse(Violation::format, "the multicast chain through entry {:#x} is a loop", index);
}

} // namespace cmxx::sim
