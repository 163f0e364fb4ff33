// SPDX-License-Identifier: GPL-2.0
/// One function for each message that the daemon sends. Each reads all of its message before it
/// acts, and an error goes back to the sender.
#include "cma/iwarp/portmap/inbox.hpp"

namespace cmxx::iwarp {
namespace {

using Standing = Contact::Standing;

/// ib_core passes no context.
constinit PortMapper* mapper = nullptr;

/// Reads two addresses for a listener, or four for a connection, and the error code after them.
Result<Translation> read_translation(Fields& fields, Side side)
{
    Translation read{};
    read.local = TRY(fields.endpoint());
    if (side == Side::active)
        read.remote = TRY(fields.endpoint());
    read.mapped_local = TRY(fields.endpoint());
    if (side == Side::active)
        read.mapped_remote = TRY(fields.endpoint());
    read.rejected = TRY(fields.number<u16>()) != 0;
    TRY(require(read.mapped_local.family == read.local.family &&
                    read.mapped_remote.family == read.remote.family,
                EINVAL));
    return read;
}

Result<> on_registered(Fields& fields, u32 sender)
{
    const u32 sequence = TRY(fields.number<u32>());
    TRY(fields.text(IWPM_DEVNAME_SIZE));
    TRY(fields.expect_protocol_name());
    const u16 version = TRY(fields.version());
    if (TRY(fields.number<u16>()) != 0)
        return mapper->daemon.answer(RDMA_NL_IWPM_REG_PID, sequence, Error{EACCES});

    mapper->daemon.heard_from({Standing::registered, version, sender});
    ignore(mapper->daemon.answer(RDMA_NL_IWPM_REG_PID, sequence, Translation{}));
    return {};
}

template <int Operation, Side Asker> Result<> on_mapped(Fields& fields, u32)
{
    const u32 sequence = TRY(fields.number<u32>());
    return mapper->daemon.answer(Operation, sequence, TRY(read_translation(fields, Asker)));
}

Result<> on_peer_announced(Fields& fields, u32)
{
    TRY(fields.number<u32>());
    return mapper->peers.remember(TRY(read_translation(fields, Side::active)));
}

Result<> on_error(Fields& fields, u32)
{
    const u32 sequence = TRY(fields.number<u32>());
    TRY(fields.number<u16>());
    log_warning("port mapper", "refused a request; its own log says why", -EACCES);
    // It also complains about messages that nobody waits on.
    ignore(mapper->daemon.answer(Daemon::any_operation, sequence, Error{EACCES}));
    return {};
}

Result<> on_mappings_wanted(Fields& fields, u32 sender)
{
    TRY(fields.expect_protocol_name());
    mapper->daemon.heard_from({Standing::announced, TRY(fields.version()), sender});
    mapper->schedule_resync();
    return {};
}

Result<> on_mappings_counted(Fields& fields, u32)
{
    TRY(fields.number<u32>());
    const u32 sent = TRY(fields.number<u32>());
    if (TRY(fields.number<u32>()) != sent)
        log_warning("port mapper", "did not take over every mapping", -EADDRINUSE);
    return {};
}

Result<> on_hello(Fields& fields, u32 sender)
{
    const Contact contact{Standing::announced, TRY(fields.version()), sender};
    mapper->daemon.heard_from(contact);
    return Daemon::reply(contact, mapper->daemon.compose(RDMA_NL_IWPM_HELLO).add(contact.version));
}

Result<> receive(netlink_callback* call, Result<> (*handle)(Fields&, u32 sender))
{
    // ib_core has checked the length against the packet.
    const nlmsghdr* header = netlink_request(call);
    Fields fields =
        TRY(Fields::parse(bytes_at(header, header->nlmsg_len).subspan(sizeof(*header))));
    mapper->daemon.heard_sequence(header->nlmsg_seq);
    return handle(fields, netlink_sender(call));
}

/// Whoever speaks for the daemon decides where connections go, so that takes CAP_NET_ADMIN.
template <auto Handle>
constexpr rdma_nl_cbs entry{
    .doit = nullptr,
    .dump = [](sk_buff*, netlink_callback* call) { return receive(call, Handle).status(); },
    .flags = RDMA_NL_ADMIN_PERM,
};

constexpr auto operations = [] {
    std::array<rdma_nl_cbs, RDMA_NL_IWPM_NUM_OPS> table{};
    table[RDMA_NL_IWPM_REG_PID] = entry<on_registered>;
    table[RDMA_NL_IWPM_ADD_MAPPING] = entry<on_mapped<RDMA_NL_IWPM_ADD_MAPPING, Side::passive>>;
    table[RDMA_NL_IWPM_QUERY_MAPPING] = entry<on_mapped<RDMA_NL_IWPM_QUERY_MAPPING, Side::active>>;
    table[RDMA_NL_IWPM_REMOTE_INFO] = entry<on_peer_announced>;
    table[RDMA_NL_IWPM_HANDLE_ERR] = entry<on_error>;
    table[RDMA_NL_IWPM_MAPINFO] = entry<on_mappings_wanted>;
    table[RDMA_NL_IWPM_MAPINFO_NUM] = entry<on_mappings_counted>;
    table[RDMA_NL_IWPM_HELLO] = entry<on_hello>;
    return table;
}();

} // namespace

void Inbox::open(PortMapper& port_mapper)
{
    mapper = &port_mapper;
    rdma_nl_register(RDMA_NL_IWCM, operations.data());
}

Inbox::~Inbox()
{
    if (mapper)
        rdma_nl_unregister(RDMA_NL_IWCM);
}

} // namespace cmxx::iwarp
