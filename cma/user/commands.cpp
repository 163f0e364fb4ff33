// SPDX-License-Identifier: GPL-2.0
#include "cma/user/commands.hpp"

#include "cma/user/module.hpp"

namespace cmxx::user {
namespace {

constexpr u32 qpn_mask = 0xffffff;

Result<ib_qp_type> qp_type_for(const rdma_ucm_create_id& command)
{
    if (command.ps == RDMA_PS_IB)
        return static_cast<ib_qp_type>(command.qp_type);
    TRY(require(one_of(command.ps, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IPOIB), EINVAL));
    return command.ps == RDMA_PS_TCP ? IB_QPT_RC : IB_QPT_UD;
}

Result<> create_id(const Call& call)
{
    rdma_ucm_create_id command;
    TRY(call.expect_room(sizeof(u32)));
    TRY(call.read(command));
    const auto context = TRY(Context::create(
        command.uid, static_cast<rdma_ucm_port_space>(command.ps), TRY(qp_type_for(command))));
    const Result<> told = write_to_user(command.response, context->key());
    if (told)
        call.channel.adopt(*context);
    else
        context->destroy();
    return told;
}

Result<> destroy_id(const Call& call)
{
    rdma_ucm_destroy_id command;
    TRY(call.expect_room(sizeof(u32)));
    TRY(call.read(command));
    return write_to_user(command.response, TRY(Context::destroy(call.channel, command.id)));
}

Result<> bind_to(const Call& call, u32 handle, auto& address)
{
    const auto context = TRY(Context::lock(call.channel, handle));
    return check(rdma_bind_addr(context.id(), Address::of(address).raw()));
}

Result<> bind_ip(const Call& call)
{
    rdma_ucm_bind_ip command;
    TRY(call.read(command));
    TRY(require(holds_address(command.addr), EINVAL));
    return bind_to(call, command.id, command.addr);
}

bool has_size(const auto& address, size_t size)
{
    return size && size == Address::of(address).size();
}

Result<> bind(const Call& call)
{
    rdma_ucm_bind command;
    TRY(call.read(command));
    TRY(require(!command.reserved && has_size(command.addr, command.addr_size), EINVAL));
    return bind_to(call, command.id, command.addr);
}

Result<> resolve(const Call& call, auto& command)
{
    const auto context = TRY(Context::lock(call.channel, command.id));
    TRY(context->prepay_event());
    return check(rdma_resolve_addr(context.id(), Address::of(command.src_addr).raw(),
                                   Address::of(command.dst_addr).raw(), command.timeout_ms));
}

Result<> resolve_ip(const Call& call)
{
    rdma_ucm_resolve_ip command;
    TRY(call.read(command));
    TRY(require(!Address::of(command.src_addr).family || holds_address(command.src_addr), EINVAL));
    TRY(require(holds_address(command.dst_addr), EINVAL));
    return resolve(call, command);
}

Result<> resolve_address(const Call& call)
{
    rdma_ucm_resolve_addr command;
    TRY(call.read(command));
    TRY(require(!command.src_size || has_size(command.src_addr, command.src_size), EINVAL));
    TRY(require(!command.reserved && has_size(command.dst_addr, command.dst_size), EINVAL));
    return resolve(call, command);
}

Result<> resolve_route(const Call& call)
{
    rdma_ucm_resolve_route command;
    TRY(call.read(command));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    TRY(context->prepay_event());
    return check(rdma_resolve_route(context.id(), command.timeout_ms));
}

Result<> listen(const Call& call)
{
    rdma_ucm_listen command;
    TRY(call.read(command));
    const auto context = TRY(Context::lock(call.channel, command.id));
    const u32 most = manager->max_backlog.value();
    const int backlog = static_cast<int>(command.backlog ? min(command.backlog, most) : most);
    // A request can be read before the call returns.
    context->set_listening(true);
    return check(rdma_listen(context.id(), backlog));
}

/// Programs from before enhanced connection establishment leave out the last field.
template <class Command> Result<> read_with_optional_ece(const Call& call, Command& command)
{
    constexpr size_t without_ece = __builtin_offsetof(Command, ece);
    TRY(require(call.input_size >= without_ece, EINVAL));
    TRY(read_from_user(command, call.input, call.input_size));
    if (call.input_size < sizeof(Command))
        command.ece = {};
    return {};
}

rdma_conn_param parameters_of(const rdma_ucm_conn_param& from, rdma_cm_id& id)
{
    return {
        .private_data = from.private_data,
        .private_data_len = from.private_data_len,
        .responder_resources = from.responder_resources,
        .initiator_depth = from.initiator_depth,
        .flow_control = from.flow_control,
        .retry_count = from.retry_count,
        .rnr_retry_count = from.rnr_retry_count,
        .srq = from.srq,
        .qp_num = from.qp_num & qpn_mask,
        // Before AF_IB this field was reserved.
        .qkey = Address::of(id.route.addr.src_addr).family == AF_IB ? from.qkey : 0,
    };
}

Result<> connect(const Call& call)
{
    rdma_ucm_connect command;
    TRY(read_with_optional_ece(call, command));
    TRY(require(command.conn_param.valid, EINVAL));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    rdma_conn_param parameters = parameters_of(command.conn_param, *context.id());
    call.channel.prepare_to_send(*context.id());
    return check(rdma_connect_ece(context.id(), &parameters, &command.ece));
}

Result<> accept(const Call& call)
{
    rdma_ucm_accept command;
    TRY(read_with_optional_ece(call, command));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    rdma_conn_param parameters = parameters_of(command.conn_param, *context.id());
    const bool is_passive = command.conn_param.valid;

    call.channel.prepare_to_send(*context.id());

    // The first event after the accept must already carry the uid.
    const HandlerLock handler(context.id());
    TRY(check(rdma_accept_ece(context.id(), is_passive ? &parameters : nullptr, &command.ece)));
    if (is_passive)
        context->set_uid(command.uid);
    return {};
}

Result<> reject(const Call& call)
{
    rdma_ucm_reject command;
    TRY(call.read(command));
    const u8 reason = command.reason ?: u8{IB_CM_REJ_CONSUMER_DEFINED};
    TRY(require(one_of(reason, IB_CM_REJ_CONSUMER_DEFINED, IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED),
                EINVAL));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    return check(rdma_reject(context.id(), command.private_data, command.private_data_len, reason));
}

Result<> disconnect(const Call& call)
{
    rdma_ucm_disconnect command;
    TRY(call.read(command));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    call.channel.prepare_to_send(*context.id());
    return check(rdma_disconnect(context.id()));
}

Result<> notify(const Call& call)
{
    rdma_ucm_notify command;
    TRY(call.read(command));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    return check(rdma_notify(context.id(), static_cast<ib_event_type>(command.event)));
}

Result<> describe_qp(const Call& call)
{
    rdma_ucm_init_qp_attr command;
    Zeroed<ib_uverbs_qp_attr> response;
    TRY(call.expect_room(sizeof(response)));
    TRY(call.read(command));
    TRY(require(command.qp_state <= IB_QPS_ERR, EINVAL));
    {
        const auto context = TRY(Context::lock_attached(call.channel, command.id));
        ib_qp_attr attributes{};
        attributes.qp_state = static_cast<ib_qp_state>(command.qp_state);
        int mask = 0;
        TRY(check(rdma_init_qp_attr(context.id(), &attributes, &mask)));
        ib_copy_qp_attr_to_user(context.id()->device, &response, &attributes);
        response.qp_attr_mask = mask;
    }
    return write_to_user(command.response, response);
}

Result<> get_event(const Call& call)
{
    rdma_ucm_get_event command;
    // The fields from this one on came later.
    TRY(call.expect_room(__builtin_offsetof(rdma_ucm_event_resp, reserved)));
    TRY(call.read(command));
    return call.channel.read(command.response, call.output_size,
                             !file_is_nonblocking(&call.opened));
}

Result<> write_event(const Call& call)
{
    rdma_ucm_write_cm_event command;
    TRY(require(KERNEL_HAS_USER_EVENTS, EINVAL));
    TRY(call.read(command));
    TRY(require(Event::is_programs_own(command.event), EINVAL));
    return TRY(Context::lock(call.channel, command.id))
        ->post_own(command.event, static_cast<int>(command.status), command.param.arg);
}

Result<> migrate_id(const Call& call)
{
    rdma_ucm_migrate_id command;
    TRY(call.read(command));
    file* other = fget(command.fd);
    TRY(require(other, ENOENT));
    const Undo put([&] { fput(other); });
    TRY(require(operations_of(other) == operations_of(&call.opened), EINVAL));
    const u32 reported = TRY(Context::lock(channel_of(*other), command.id))->migrate(call.channel);
    return write_to_user(command.response, reported);
}

/// The ABI has a number for it, and Linux has never had anything behind that.
Result<> get_option(const Call&)
{
    return Error{ENOSYS};
}

/// By command number.
constexpr std::array commands{
    create_id,   destroy_id,      bind_ip,     resolve_ip,      resolve_route,
    query_route, connect,         listen,      accept,          reject,
    disconnect,  describe_qp,     get_event,   get_option,      set_option,
    notify,      join_ip_group,   leave_group, migrate_id,      query,
    bind,        resolve_address, join_group,  resolve_service, write_event,
};

} // namespace

Result<> run_command(file& opened, u64 buffer, size_t size)
{
    // Commands carry pointers, so a privileged program must not be tricked into writing one.
    if (!ib_safe_file_access(&opened)) {
        cmxx_rdma_blame_foreign_channel();
        return Error{EACCES};
    }
    rdma_ucm_cmd_hdr header;
    TRY(require(size >= sizeof(header), EINVAL));
    TRY(read_from_user(header, buffer));
    TRY(require(header.cmd < commands.size() && sizeof(header) + header.in <= size, EINVAL));
    return commands[array_index_nospec(header.cmd, commands.size())](
        {opened, channel_of(opened), buffer + sizeof(header), header.in, header.out});
}

} // namespace cmxx::user
