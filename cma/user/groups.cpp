// SPDX-License-Identifier: GPL-2.0
/// The commands that join and leave multicast groups.
#include "cma/user/commands.hpp"
#include "cma/user/module.hpp"

namespace cmxx::user {
namespace {

/// The caller holds the context's lock. Returns how many of the group's events were read.
u32 forget(Group& group)
{
    const auto owned = Box<Group>::adopt(&group);
    manager->groups.erase(group);
    group.hook.unlink();
    group.context.channel().drop_events_of(group);
    return group.events_reported;
}

/// The handle of the id that has joined the group.
Result<u32> member_of(u32 handle)
{
    const auto slot = manager->groups.lock(handle);
    const Group* group = slot.find();
    TRY(require(group, ENOENT));
    return group->context.key();
}

Result<u32> leave(Channel& channel, u32 handle)
{
    const u32 member = TRY(member_of(handle));
    const auto context = TRY(Context::lock(channel, member));
    // Another thread may have left it while we waited for the lock.
    TRY(require(TRY(member_of(handle)) == member, ENOENT));
    Group* group = manager->groups.lock(handle).find();
    cmxx_rdma_leave_multicast(context.id(), group);
    return forget(*group);
}

Result<u32> enter(Channel& channel, u32 member, u64 uid, Address& address, bool send_only)
{
    const auto context = TRY(Context::lock_attached(channel, member));
    Group& group = *TRY(Box<Group>::make(GFP_KERNEL_ACCOUNT, *context, uid)).leak();
    manager->groups.add(group, group.handle);
    context->groups.push_back(group);
    Undo undo([&] { forget(group); });
    const u8 state = 1 << (send_only ? SENDONLY_FULLMEMBER_JOIN : FULLMEMBER_JOIN);
    TRY(check(rdma_join_multicast(context.id(), address.raw(), state, &group)));
    undo.dismiss();
    return group.handle;
}

Result<> join(const Call& call, auto& command, bool send_only)
{
    const u32 handle =
        TRY(enter(call.channel, command.id, command.uid, Address::of(command.addr), send_only));
    const Result<> told = write_to_user(command.response, handle);
    if (!told)
        ignore(leave(call.channel, handle));
    return told;
}

} // namespace

Result<> join_ip_group(const Call& call)
{
    rdma_ucm_join_ip_mcast command;
    TRY(call.read(command));
    TRY(require(holds_address(command.addr), EINVAL));
    TRY(call.expect_room(sizeof(u32)));
    return join(call, command, false);
}

Result<> join_group(const Call& call)
{
    rdma_ucm_join_mcast command;
    TRY(call.read(command));
    TRY(require(holds_address(command.addr), EINVAL));
    TRY(call.expect_room(sizeof(u32)));
    TRY(require(command.addr_size == Address::of(command.addr).size(), EINVAL));
    const bool send_only = command.join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
    TRY(require(send_only || command.join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER, EINVAL));
    return join(call, command, send_only);
}

Result<> leave_group(const Call& call)
{
    rdma_ucm_destroy_id command;
    TRY(call.expect_room(sizeof(u32)));
    TRY(call.read(command));
    return write_to_user(command.response, TRY(leave(call.channel, command.id)));
}

} // namespace cmxx::user
