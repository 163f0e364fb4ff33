// SPDX-License-Identifier: GPL-2.0
/// The commands that read an id's addresses and paths.
#include "cma/partition.hpp"
#include "cma/user/commands.hpp"
#include "cma/user/path_record.hpp"

namespace cmxx::user {
namespace {

struct PathsResponse {
    u32 count;
    u32 reserved;
    std::array<ib_path_rec_data, 2> paths;
};

std::span<sa_path_rec> paths_of(rdma_cm_id& id)
{
    // A query that ends on another CPU sets the pointer first.
    const int count = __atomic_load_n(&id.route.num_pri_alt_paths, __ATOMIC_ACQUIRE);
    return {id.route.path_rec, static_cast<size_t>(count)};
}

void describe_device(rdma_cm_id& id, auto& response)
{
    response.node_guid = id.device->node_guid;
    response.ibdev_index = id.device->index;
    response.port_num = id.port_num;
}

void describe_route(rdma_cm_id& id, rdma_ucm_query_route_resp& response)
{
    // An IPv6 address fills the field. An AF_IB one is cut short, as it always has been here.
    const auto copy = [](auto& to, const auto& from) {
        __builtin_memcpy(&to, &from, Address::of(from).family == AF_INET ? 16 : sizeof(to));
    };
    copy(response.src_addr, id.route.addr.src_addr);
    copy(response.dst_addr, id.route.addr.dst_addr);
    if (!id.device)
        return;
    describe_device(id, response);

    const bool has_paths = rdma_cap_ib_cm(id.device, id.port_num);
    if (has_paths)
        for (sa_path_rec& path : paths_of(id))
            ib_copy_path_rec_to_user(&response.ib_route[response.num_paths++], &path);
    if (response.num_paths)
        return;
    ib_user_path_rec& ends = response.ib_route[0];
    rdma_read_gids(&id, reinterpret_cast<ib_gid*>(ends.sgid), reinterpret_cast<ib_gid*>(ends.dgid));
    if (has_paths)
        ends.pkey = network_order(cma::pkey_of(id));
}

/// With `as_gids`, an IP address is given as the AF_IB address that it has resolved to.
void describe_addresses(rdma_cm_id& id, bool as_gids, rdma_ucm_query_addr_resp& response)
{
    if (id.device) {
        describe_device(id, response);
        response.pkey = network_order(ib_addr_get_pkey(&id.route.addr.dev_addr));
    }
    ib_gid source_gid{};
    ib_gid destination_gid{};
    if (as_gids)
        rdma_read_gids(&id, &source_gid, &destination_gid);

    const auto describe = [&](Address& from, const ib_gid& gid, Address& to) {
        if (!as_gids || from.family == AF_IB) {
            to.assign(from);
        } else {
            to.family = AF_IB;
            to.pkey = network_order(response.pkey);
            to.set_host(Gid::of(gid));
            to.ib.service_id = network_order(rdma_get_service_id(&id, from.raw()));
        }
        return static_cast<u16>(to.size());
    };
    rdma_addr& addresses = id.route.addr;
    response.src_size =
        describe(Address::of(addresses.src_addr), source_gid, Address::of(response.src_addr));
    response.dst_size =
        describe(Address::of(addresses.dst_addr), destination_gid, Address::of(response.dst_addr));
}

void describe_paths(rdma_cm_id& id, PathsResponse& response)
{
    for (sa_path_rec& path : paths_of(id)) {
        ib_path_rec_data& packed = response.paths[response.count++];
        packed.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
        sa_path_rec standard = path;
        sa_convert_path_opa_to_ib(&standard, &path);
        reinterpret_cast<PathRecord&>(packed.path_rec).pack(standard);
    }
}

Result<> query_addresses(const Call& call, const rdma_ucm_query& command)
{
    Zeroed<rdma_ucm_query_addr_resp> response;
    {
        const auto context = TRY(Context::lock(call.channel, command.id));
        TRY(call.expect_room(__builtin_offsetof(rdma_ucm_query_addr_resp, ibdev_index)));
        describe_addresses(*context.id(), command.option == RDMA_USER_CM_QUERY_GID, response);
    }
    return write_to_user(command.response, response, call.output_size);
}

/// Says how many paths there are, and gives as many as there is room for.
Result<> query_paths(const Call& call, const rdma_ucm_query& command)
{
    constexpr size_t header_size = __builtin_offsetof(PathsResponse, paths);
    Zeroed<PathsResponse> response;
    {
        const auto context = TRY(Context::lock(call.channel, command.id));
        TRY(call.expect_room(header_size));
        describe_paths(*context.id(), response);
    }
    const size_t given =
        min((call.output_size - header_size) / sizeof(ib_path_rec_data), response.count);
    return write_to_user(command.response, response,
                         header_size + given * sizeof(ib_path_rec_data));
}

} // namespace

Result<> query_route(const Call& call)
{
    rdma_ucm_query command;
    Zeroed<rdma_ucm_query_route_resp> response;
    TRY(call.expect_room(__builtin_offsetof(rdma_ucm_query_route_resp, ibdev_index)));
    TRY(call.read(command));
    describe_route(*TRY(Context::lock(call.channel, command.id)).id(), response);
    return write_to_user(command.response, response, call.output_size);
}

Result<> query(const Call& call)
{
    rdma_ucm_query command;
    TRY(call.read(command));
    if (command.option == RDMA_USER_CM_QUERY_PATH)
        return query_paths(call, command);
    if (one_of<int>(command.option, RDMA_USER_CM_QUERY_ADDR, RDMA_USER_CM_QUERY_GID))
        return query_addresses(call, command);
    if (KERNEL_HAS_IB_SERVICES && command.option == RDMA_USER_CM_QUERY_IB_SERVICE)
        return query_services(call, command);
    TRY(Context::lock(call.channel, command.id));
    return Error{ENOSYS};
}

} // namespace cmxx::user
