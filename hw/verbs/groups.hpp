// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/core/card.hpp"

namespace cmxx::hermon::verbs {

/// The card's hash table of multicast groups. The driver keeps a copy, and so never reads it.
class Groups : Pinned {
public:
    static constexpr u32 most_members =
        ((1U << Profile::log_group_size) - sizeof(prm::GroupHeader)) / sizeof(prm::GroupMember);

    explicit Groups(Card& card) : card_(card) {}

    u32 capacity() const { return card_.profile.groups.entries(); }

    Result<> attach(const Gid& gid, u32 qpn, bool block_loopback);
    Result<> detach(const Gid& gid, u32 qpn);

private:
    struct Group {
        struct Entry {
            prm::GroupHeader header;
            std::array<prm::GroupMember, most_members> members;
        };

        /// The number of members if it is none of them.
        u32 place_of(u32 qpn) const;
        Request write_request() const;

        ListHook hook;
        u32 bucket = 0;
        u32 index = 0; ///< the bucket itself for the first of a chain
        Entry entry{};
        /// For each member. ib_core counts one GID under two LIDs twice, and detaches it twice.
        std::array<u32, most_members> attachments{};
    };

    Group* find(const auto& wanted);
    Result<> add(const Gid& gid, const prm::GroupMember& first);
    void remove(Group& group);

    Card& card_;
    Mutex lock_{lock_class<"hermon.groups">};
    List<Group, &Group::hook> groups_;
};

} // namespace cmxx::hermon::verbs
