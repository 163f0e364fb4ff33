// SPDX-License-Identifier: GPL-2.0
#include "inspect/netlink.hpp"

#include "error.hpp"

#include <netlink/msg.h>

namespace cmxx::inspect {
namespace {

/// The kernel fills as much of a dump at a time as the reader has room for, up to this.
constexpr std::size_t dump_buffer_size = 32 << 10;

} // namespace

void check_netlink(int result, const char* action)
{
    if (result < 0)
        fail("{}: {}", action, nl_geterror(result));
}

Netlink::Netlink(int protocol) : socket_(check(nl_socket_alloc(), "cannot make a netlink socket"))
{
    check_netlink(nl_connect(raw(), protocol), "cannot open a netlink socket");
    nl_socket_disable_auto_ack(raw());
    nl_socket_set_msg_buf_size(raw(), dump_buffer_size);
}

int Netlink::ask(const Request& request, const std::function<void(Attributes)>& take)
{
    const char* action = "cannot send a netlink request";
    const Owned<nl_msg, nlmsg_free> message(
        check(nlmsg_alloc_simple(request.type, request.flags), action));
    if (const auto header = request.header; !header.empty()) {
        check_netlink(nlmsg_append(message.get(), const_cast<std::byte*>(header.data()),
                                   header.size(), NLMSG_ALIGNTO),
                      action);
    }
    if (const auto [type, value] = request.attribute; !value.empty())
        check_netlink(nla_put(message.get(), type, value.size(), value.data()), action);
    check_netlink(nl_send_auto(raw(), message.get()), action);

    std::function deliver = [&](const nlmsghdr* answer) {
        const int skipped = request.header.size();
        take({nlmsg_attrdata(answer, skipped), nlmsg_attrlen(answer, skipped)});
    };
    const auto on_answer = [](nl_msg* answer, void* context) -> int {
        (*static_cast<decltype(deliver)*>(context))(nlmsg_hdr(answer));
        return NL_OK;
    };
    nl_socket_modify_cb(raw(), NL_CB_VALID, NL_CB_CUSTOM, on_answer, &deliver);
    return nl_recvmsgs_default(raw());
}

} // namespace cmxx::inspect
