// SPDX-License-Identifier: GPL-2.0
/// The command that sets an id's options.
#include "cma/user/commands.hpp"

namespace cmxx::user {
namespace {

template <class T>
Result<> set(const Call& call, const rdma_ucm_set_option& command, const auto& apply)
{
    T value;
    TRY(require(command.optlen == sizeof(value), EINVAL));
    TRY(read_from_user(value, command.optval));
    const auto context = TRY(Context::lock(call.channel, command.id));
    return check(apply(context.id(), value));
}

Result<> set_id_option(const Call& call, const rdma_ucm_set_option& command)
{
    switch (command.optname) {
    case RDMA_OPTION_ID_TOS:
        return set<u8>(call, command, [](rdma_cm_id* id, u8 value) {
            return rdma_set_service_type(id, value), 0;
        });
    case RDMA_OPTION_ID_REUSEADDR:
        return set<int>(call, command, rdma_set_reuseaddr);
    case RDMA_OPTION_ID_AFONLY:
        return set<int>(call, command, rdma_set_afonly);
    case RDMA_OPTION_ID_ACK_TIMEOUT:
        return set<u8>(call, command, rdma_set_ack_timeout);
    default:
        return Error{ENOSYS};
    }
}

/// Of the paths that a program offers, the first that serves both directions.
Result<> find_primary_path(const rdma_ucm_set_option& command, ib_path_rec_data& path)
{
    TRY(require(command.optlen % sizeof(path) == 0, EINVAL));
    for (size_t offset = 0; offset < command.optlen; offset += sizeof(path)) {
        TRY(read_from_user(path, command.optval + offset));
        if (path.flags == (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL))
            return {};
    }
    return Error{EINVAL};
}

Result<> set_path(const Call& call, const rdma_ucm_set_option& command)
{
    ib_path_rec_data packed;
    TRY(find_primary_path(command, packed));
    const auto context = TRY(Context::lock_attached(call.channel, command.id));
    rdma_cm_id* id = context.id();

    sa_path_rec standard{};
    standard.rec_type = SA_PATH_REC_TYPE_IB;
    ib_sa_unpack_path(packed.path_rec, &standard);
    sa_path_rec path = standard;
    if (rdma_cap_opa_ah(id->device, id->port_num))
        sa_convert_path_ib_to_opa(&path, &standard);
    TRY(context->prepay_event());
    TRY(check(rdma_set_ib_path(id, &path)));

    // The program waits for the same event as if it had asked for a route.
    Zeroed<rdma_cm_event> resolved;
    resolved.event = RDMA_CM_EVENT_ROUTE_RESOLVED;
    const HandlerLock handler(id);
    return check(context->report(*id, resolved));
}

} // namespace

Result<> set_option(const Call& call)
{
    rdma_ucm_set_option command;
    TRY(call.read(command));
    TRY(require(command.optlen <= KMALLOC_MAX_SIZE, EINVAL));
    TRY(Context::lock(call.channel, command.id));
    // A bad pointer is reported ahead of a bad name or size.
    u8 first = 0;
    TRY(read_from_user(first, command.optval, command.optlen));
    if (command.level == RDMA_OPTION_ID)
        return set_id_option(call, command);
    TRY(require(command.level == RDMA_OPTION_IB && command.optname == RDMA_OPTION_IB_PATH, ENOSYS));
    return set_path(call, command);
}

} // namespace cmxx::user
