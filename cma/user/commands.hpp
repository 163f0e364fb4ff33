// SPDX-License-Identifier: GPL-2.0
/// The commands that a program writes to the device.
#pragma once

#include "cma/user/channel.hpp"
#include "kernel/user_memory.hpp"

namespace cmxx::user {

/// Programs branch on errnos, so each command checks things in the order that Linux does.
struct Call {
    /// The whole struct, whatever size the header gives: old programs count on that.
    template <class T> Result<> read(T& command) const { return read_from_user(command, input); }

    /// Fails unless the program has room for `size` bytes of response.
    Result<> expect_room(size_t size) const { return require(output_size >= size, ENOSPC); }

    file& opened;
    Channel& channel;
    /// The address of what follows the header.
    u64 input;
    size_t input_size;
    size_t output_size;
};

/// For the file's write().
Result<> run_command(file& opened, u64 buffer, size_t size);

Result<> query_route(const Call& call);
Result<> query(const Call& call);
Result<> resolve_service(const Call& call);
/// Says how many records there are, and gives as many as there is room for.
Result<> query_services(const Call& call, const rdma_ucm_query& command);
Result<> set_option(const Call& call);
Result<> join_ip_group(const Call& call);
Result<> join_group(const Call& call);
Result<> leave_group(const Call& call);

/// Whether `address` is of a known family and fits in the field that holds it.
template <class Field> bool holds_address(const Field& field)
{
    const size_t size = Address::of(field).size();
    return size && size <= sizeof(Field);
}

} // namespace cmxx::user
