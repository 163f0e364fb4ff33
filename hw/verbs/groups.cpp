// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/groups.hpp"

#include "kernel/memory.hpp"

namespace cmxx::hermon::verbs {

u32 Groups::Group::place_of(u32 qpn) const
{
    u32 place = 0;
    while (place < entry.header.members && entry.members[place].qpn != qpn)
        ++place;
    return place;
}

Request Groups::Group::write_request() const
{
    return {.opcode = prm::Command::write_group, .modifier = index, .input = bytes_of(entry)};
}

Groups::Group* Groups::find(const auto& wanted)
{
    for (Group& group : groups_) {
        if (wanted(group))
            return &group;
    }
    return nullptr;
}

Result<> Groups::attach(const Gid& gid, u32 qpn, bool block_loopback)
{
    prm::GroupMember member{};
    member.qpn = qpn;
    member.block_loopback = block_loopback;

    const auto guard = lock_.lock();
    Group* group = find([&](const Group& other) { return other.entry.header.gid == gid; });
    if (!group)
        return add(gid, member);

    auto& [header, members] = group->entry;
    const u32 count = header.members;
    if (const u32 place = group->place_of(qpn); place < count) {
        ++group->attachments[place];
        return {};
    }
    TRY(require(count < most_members, ENOMEM));
    prm::overwrite(members[count], member);
    group->attachments[count] = 1;
    header.members = count + 1;
    const Result<> written = card_.commands.run(group->write_request());
    if (!written)
        header.members = count;
    return written;
}

Result<> Groups::add(const Gid& gid, const prm::GroupMember& first)
{
    u64 hash = 0;
    TRY(card_.commands.run(
        {.opcode = prm::Command::hash_group, .input = bytes_of(gid), .result = &hash}));

    auto group = TRY(Box<Group>::make(GFP_KERNEL_ACCOUNT));
    group->bucket = static_cast<u16>(hash);
    TRY(require(group->bucket < capacity() / 2, EIO));
    group->entry.header.gid = gid;
    group->entry.header.members = 1;
    group->attachments[0] = 1;
    prm::overwrite(group->entry.members[0], first);

    Group* last = find([&](const Group& other) {
        return other.bucket == group->bucket && !other.entry.header.next;
    });
    group->index = last ? TRY(card_.groups.take_next()) : group->bucket;
    Undo unlink([&] {
        if (last) {
            last->entry.header.next = 0;
            card_.groups.give_back(group->index);
        }
    });
    // The card follows the chain meanwhile, so the entry is complete before anything leads to it.
    TRY(card_.commands.run(group->write_request()));
    if (last) {
        last->entry.header.next = group->index;
        TRY(card_.commands.run(last->write_request()));
    }
    unlink.dismiss();
    groups_.push_back(*group.leak());
    return {};
}

/// The card must not go on delivering to a number that will be another QP's, hence take_back().
Result<> Groups::detach(const Gid& gid, u32 qpn)
{
    const auto guard = lock_.lock();
    Group* group = find([&](const Group& other) { return other.entry.header.gid == gid; });
    TRY(require(group, EINVAL));
    auto& [header, members] = group->entry;
    const u32 place = group->place_of(qpn);
    TRY(require(place < header.members, EINVAL));
    if (--group->attachments[place])
        return {};

    header.members = header.members - 1;
    prm::overwrite(members[place], members[header.members]);
    group->attachments[place] = group->attachments[header.members];
    if (header.members)
        card_.commands.take_back(group->write_request());
    else
        remove(*group);
    return {};
}

void Groups::remove(Group& group)
{
    const auto owned = Box<Group>::adopt(&group);
    group.hook.unlink();
    const u32 next = group.entry.header.next;

    if (group.index != group.bucket) {
        Group& before =
            *find([&](const Group& other) { return other.entry.header.next == group.index; });
        before.entry.header.next = next;
        card_.commands.take_back(before.write_request());
        card_.groups.give_back(group.index);
    } else if (next) {
        Group& heir = *find([&](const Group& other) { return other.index == next; });
        heir.index = group.bucket;
        card_.commands.take_back(heir.write_request());
        card_.groups.give_back(next);
    } else {
        group.entry.header.gid = {};
        card_.commands.take_back(group.write_request());
    }
}

} // namespace cmxx::hermon::verbs
