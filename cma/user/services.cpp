// SPDX-License-Identifier: GPL-2.0
/// The commands that look a service up, and read the records that were found.
#include "kernel/services.hpp"

#include "cma/user/commands.hpp"

namespace cmxx::user {
namespace {

/// The records follow it, laid out as the kernel keeps them.
struct ServicesHeader {
    u32 count;
    u32 reserved;
};

/// One at a time, because the lock cannot be held while the program's memory is written.
Result<> read_record(const Call& call, u32 handle, size_t index, sa_service_rec& record)
{
    const auto context = TRY(Context::lock(call.channel, handle));
    const auto records = services_of(context.id()->route);
    TRY(require(index < records.size(), ENOENT));
    __builtin_memcpy(&record, &records[index], sizeof(record));
    return {};
}

} // namespace

Result<> resolve_service(const Call& call)
{
    if constexpr (!KERNEL_HAS_IB_SERVICES) {
        return Error{EINVAL};
    } else {
        rdma_ucm_resolve_ib_service command;
        TRY(call.read(command));
        const auto context = TRY(Context::lock(call.channel, command.id));
        TRY(context->prepay_event());
        return check(rdma_resolve_ib_service(context.id(), &command.ibs));
    }
}

Result<> query_services(const Call& call, const rdma_ucm_query& command)
{
    Zeroed<ServicesHeader> header;
    header.count = services_of(TRY(Context::lock(call.channel, command.id)).id()->route).size();
    TRY(call.expect_room(sizeof(header)));
    TRY(require(header.count, ENODATA));
    TRY(write_to_user(command.response, header));

    Zeroed<sa_service_rec> record;
    const size_t given = min((call.output_size - sizeof(header)) / sizeof(record), header.count);
    for (size_t index = 0; index < given; ++index) {
        TRY(read_record(call, command.id, index, record));
        TRY(write_to_user(command.response + sizeof(header) + index * sizeof(record), record));
    }
    return {};
}

} // namespace cmxx::user
