// SPDX-License-Identifier: GPL-2.0
/// bench_qps LIVES ALIVE connects ALIVE RC QPs on the first device, through libibverbs. Then it
/// destroys the oldest and connects a new one, LIVES times.
#include "cmxx/error.hpp"
#include "cmxx/owned.hpp"

#include <infiniband/verbs.h>

#include <string>
#include <vector>

namespace cmxx {
namespace {

using QueuePair = Owned<ibv_qp, ibv_destroy_qp>;

QueuePair connect(ibv_pd* domain, ibv_cq* completions, uint16_t lid)
{
    ibv_qp_init_attr wanted{.send_cq = completions,
                            .recv_cq = completions,
                            .cap = {32, 32, 1, 1, 0},
                            .qp_type = IBV_QPT_RC};
    QueuePair qp(check(ibv_create_qp(domain, &wanted), "create a QP"));

    ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                           .dest_qp_num = qp->qp_num,
                           .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
                           .ah_attr = {.dlid = lid, .port_num = 1},
                           .max_rd_atomic = 4,
                           .max_dest_rd_atomic = 4,
                           .min_rnr_timer = 12,
                           .port_num = 1,
                           .timeout = 14,
                           .retry_cnt = 7,
                           .rnr_retry = 7};
    constexpr std::pair<ibv_qp_state, int> steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC},
    };
    for (const auto& [state, mask] : steps) {
        attributes.qp_state = state;
        errno = ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE | mask);
        check(-errno, "connect a QP");
    }
    return qp;
}

void run(unsigned long lives, unsigned long alive)
{
    const Owned<ibv_device*, ibv_free_device_list> devices(
        check(ibv_get_device_list(nullptr), "list the devices"));
    if (!*devices)
        fail("there is no device");
    const Owned<ibv_context, ibv_close_device> context(
        check(ibv_open_device(*devices), "open the device"));
    const Owned<ibv_pd, ibv_dealloc_pd> domain(
        check(ibv_alloc_pd(context.get()), "allocate a domain"));
    const Owned<ibv_cq, ibv_destroy_cq> completions(
        check(ibv_create_cq(context.get(), 64, nullptr, nullptr, 0), "create a CQ"));
    ibv_port_attr port{};
    errno = ibv_query_port(context.get(), 1, &port);
    check(-errno, "query the port");

    std::vector<QueuePair> qps(std::max(alive, 1UL));
    for (size_t made = 0; made < qps.size() + lives; ++made) {
        QueuePair& oldest = qps[made % qps.size()];
        oldest.reset();
        oldest = connect(domain.get(), completions.get(), port.lid);
    }
}

} // namespace
} // namespace cmxx

int main(int count, char** arguments)
try {
    if (count != 3)
        cmxx::fail("give the number of lives, and of QPs at a time");
    cmxx::run(std::stoul(arguments[1]), std::stoul(arguments[2]));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench_qps: %s\n", error.what());
    return 1;
}
