// SPDX-License-Identifier: GPL-2.0
#include "tests/faults/lives.hpp"

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>

namespace cmxx::faults {
namespace {

/// For the verbs that return an errno.
void succeed(int error, const char* action)
{
    if (error)
        throw std::system_error(error, std::generic_category(), action);
}

Owned<ibv_qp, ibv_destroy_qp> make_qp(ibv_pd& domain, ibv_cq& cq, ibv_srq* srq, ibv_qp_type type)
{
    ibv_qp_init_attr wanted{
        .send_cq = &cq, .recv_cq = &cq, .srq = srq, .cap = {4, 4, 1, 1}, .qp_type = type};
    return Owned<ibv_qp, ibv_destroy_qp>(check(ibv_create_qp(&domain, &wanted), "no QP"));
}

void connect_to_itself(ibv_qp& qp, const ibv_ah_attr& way)
{
    ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024, .dest_qp_num = qp.qp_num, .ah_attr = way};
    attributes.port_num = way.port_num;
    const auto move = [&](ibv_qp_state state, int mask) {
        attributes.qp_state = state;
        succeed(ibv_modify_qp(&qp, &attributes, IBV_QP_STATE | mask), "cannot move the QP");
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC);
    ibv_qp_init_attr initial{};
    succeed(ibv_query_qp(&qp, &attributes, IBV_QP_STATE, &initial), "cannot query the QP");
    if (attributes.qp_state != IBV_QPS_RTS)
        fail("the QP is in state {} after its moves succeeded", int{attributes.qp_state});
}

} // namespace

void verbs(const sockaddr_in&)
{
    const Owned<ibv_device*, ibv_free_device_list> devices(
        check(ibv_get_device_list(nullptr), "no devices"));
    const Owned<ibv_context, ibv_close_device> context(
        check(ibv_open_device(check(*devices, "no device")), "cannot open the device"));
    ibv_port_attr port{};
    succeed(ibv_query_port(context.get(), 1, &port), "cannot query the port");
    ibv_ah_attr way{.dlid = port.lid, .port_num = 1};

    static std::array<char, 1 << 16> memory;
    const Owned<ibv_pd, ibv_dealloc_pd> domain(check(ibv_alloc_pd(context.get()), "no PD"));
    const Owned<ibv_mr, ibv_dereg_mr> region(check(
        ibv_reg_mr(domain.get(), memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE), "no MR"));
    const Owned<ibv_cq, ibv_destroy_cq> cq(
        check(ibv_create_cq(context.get(), 16, nullptr, nullptr, 0), "no CQ"));
    ibv_srq_init_attr shared{.attr = {.max_wr = 4, .max_sge = 1}};
    const Owned<ibv_srq, ibv_destroy_srq> srq(
        check(ibv_create_srq(domain.get(), &shared), "no SRQ"));
    succeed(ibv_query_srq(srq.get(), &shared.attr), "cannot query the SRQ");
    const Owned<ibv_ah, ibv_destroy_ah> handle(check(ibv_create_ah(domain.get(), &way), "no AH"));

    connect_to_itself(*make_qp(*domain, *cq, srq.get(), IBV_QPT_RC), way);

    const auto member = make_qp(*domain, *cq, nullptr, IBV_QPT_UD);
    const ibv_gid group{.raw = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7}};
    constexpr std::uint16_t group_lid = 0xc007;
    succeed(ibv_attach_mcast(member.get(), &group, group_lid), "cannot attach to the group");
    succeed(ibv_detach_mcast(member.get(), &group, group_lid), "cannot detach from the group");
}

} // namespace cmxx::faults
