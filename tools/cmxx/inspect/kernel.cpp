// SPDX-License-Identifier: GPL-2.0
#include "inspect/kernel.hpp"

#include "error.hpp"
#include "inspect/modules.hpp"
#include "inspect/netlink.hpp"

#include <linux/genetlink.h>

namespace cmxx::inspect {
namespace {

int find_family(Netlink& socket)
{
    int family = 0;
    const genlmsghdr header = {.cmd = CTRL_CMD_GETFAMILY, .version = 1, .reserved = 0};
    const int result = socket.ask(
        {GENL_ID_CTRL, 0, bytes_of(header), {CTRL_ATTR_FAMILY_NAME, bytes_of(abi::family_name)}},
        [&](Netlink::Attributes answer) {
            family = nla_get_u16(answer.find(CTRL_ATTR_FAMILY_ID));
        });
    if (result == -NLE_OBJ_NOTFOUND && loaded_build("rdma_cm")) {
        fail("this needs cmxx's modules, and the rdma_cm in use is another; 'cmxx status' says "
             "how to change that");
    }
    if (result == -NLE_OBJ_NOTFOUND)
        fail("the connection manager is not loaded; run 'sudo modprobe rdma_ucm'");
    check_netlink(result, "cannot find rdma_cm's netlink family");
    return family;
}

} // namespace

void dump(abi::Command command, const std::function<void(Bytes)>& take)
{
    Netlink socket(NETLINK_GENERIC);
    const genlmsghdr header = {
        .cmd = number(command), .version = abi::family_version, .reserved = 0};
    const auto take_record = [&](Netlink::Attributes answer) {
        if (const nlattr* record = answer.find(abi::record_attribute))
            take(bytes_at(nla_data(record), nla_len(record)));
    };
    check_netlink(socket.ask({find_family(socket), NLM_F_DUMP, bytes_of(header)}, take_record),
                  "cannot read rdma_cm's records");
}

} // namespace cmxx::inspect
