// SPDX-License-Identifier: GPL-2.0
/// What hermon.ko does itself: its multicast table, the commands that it saves, and its checks.
#include "tests/verbs/fixture.hpp"

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx4-abi.h>
#include <sys/mman.h>

#include <functional>

namespace cmxx::verbs {
namespace {

constexpr uint16_t group_lid = 0xc0ff;

ibv_gid group_gid(unsigned number)
{
    ibv_gid gid{{0xff, 0x12, 0xc0, 0xde}};
    gid.raw[14] = number >> 8;
    gid.raw[15] = number;
    return gid;
}

void address_to_group(QueuePair& sender, unsigned number)
{
    sender.address_to({.grh = {.dgid = group_gid(number), .hop_limit = 1},
                       .dlid = group_lid,
                       .is_global = 1,
                       .port_num = 1});
    sender.destination.qpn = 0xffffff;
}

/// So many groups that dozens share their buckets. A third leaves at a time, from every place in
/// the chains, and only the groups that stay still deliver.
void colliding_groups(Device& device)
{
    constexpr unsigned count = 300;
    Pair pair(device, {IBV_QPT_UD});
    const auto change = [&](auto verb, unsigned number) {
        const ibv_gid gid = group_gid(number);
        succeed(verb(pair.far.handle(), &gid, group_lid), "attach or detach");
    };

    for (unsigned number = 0; number < count; ++number)
        change(ibv_attach_mcast, number);
    pair.far.post_receive({pair.target});
    for (unsigned gone = 0; gone < 3; ++gone) {
        for (unsigned number = gone; number < count; number += 3)
            change(ibv_detach_mcast, number);
        for (unsigned number = 0; number < count; ++number) {
            address_to_group(pair.near, number);
            pair.near.run(send_of(pair.source.first(1 + number)));
            if (number % 3 > gone) {
                pair.expect_arrival(pair.source.first(1 + number));
                pair.far.post_receive({pair.target});
            }
        }
    }
    pair.far.expect_no_completion();
}

/// The driver tells the card of them only on the way to RTR.
void changes_in_init(Device& device)
{
    constexpr uint32_t q_key = 0x5eed;
    Pair pair(device, {IBV_QPT_UD}, {.type = IBV_QPT_UD, .state = IBV_QPS_INIT, .port = 2});
    pair.far.move_to(IBV_QPS_INIT, {.qkey = q_key, .port_num = 1}, IBV_QP_QKEY | IBV_QP_PORT);
    expect_equal(pair.far.query().qkey, q_key, "the Q_Key");
    pair.far.move_to(IBV_QPS_RTR);

    pair.near.address_to(device.route(1, 1));
    pair.near.destination.q_key = q_key;
    pair.exchange(100);
}

/// ib_core counts these as two attachments.
void one_group_under_two_lids(Device& device)
{
    const ibv_gid gid = group_gid(0);
    Pair pair(device, {IBV_QPT_UD});
    succeed(ibv_attach_mcast(pair.far.handle(), &gid, group_lid), "attach");
    succeed(ibv_attach_mcast(pair.far.handle(), &gid, group_lid + 1), "attach again");
    succeed(ibv_detach_mcast(pair.far.handle(), &gid, group_lid + 1), "detach");
    address_to_group(pair.near, 0);
    pair.exchange(100);
    succeed(ibv_detach_mcast(pair.far.handle(), &gid, group_lid), "detach again");
}

/// Pages that the process could only read may be the zero page, or a file's.
template <bool may_write> void region_gains_the_right_to_write(Device& device)
{
    Pair pair(device);
    void* bytes = mmap(nullptr, page_size, PROT_READ | (may_write ? PROT_WRITE : 0),
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(bytes == MAP_FAILED ? -1 : 0, "map a page");
    const Owned<ibv_mr, ibv_dereg_mr> region(
        check(ibv_reg_mr(device.domain(), bytes, page_size, 0), "register"));
    const int changed =
        ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, all_rights);
    expect_equal(changed ? errno : 0, may_write ? 0 : EPERM, "the error");
    if (!may_write)
        return;

    const Slice page{static_cast<uint8_t*>(bytes), uintptr_t(bytes), page_size, region->lkey,
                     region->rkey};
    pair.near.run(write_of(pair.source.first(page_size), page));
    page.expect_copy_of(pair.source.first(page_size));
}

void attributes_out_of_range(Device& device)
{
    using Spoil = void (*)(ibv_qp_attr&);
    constexpr std::pair<const char*, Spoil> faults[] = {
        {"MTU", [](auto& a) { a.path_mtu = ibv_mtu(6); }},
        {"QP number", [](auto& a) { a.dest_qp_num = 1 << 24; }},
        {"reads", [](auto& a) { a.max_dest_rd_atomic = 255; }},
        {"RNR timer", [](auto& a) { a.min_rnr_timer = 32; }},
        {"P_Key index", [](auto& a) { a.pkey_index = 128; }},
        {"service level", [](auto& a) { a.ah_attr.sl = 16; }},
        {"path bits", [](auto& a) { a.ah_attr.src_path_bits = 128; }},
        {"flow label", [](auto& a) { a.ah_attr.grh.flow_label = 1 << 20; }},
        {"GID index", [](auto& a) { a.ah_attr.grh.sgid_index = 200; }},
    };
    constexpr int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                         IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER |
                         IBV_QP_PKEY_INDEX;
    const Pair pair(device, {.state = IBV_QPS_INIT});
    ibv_qp_attr good{
        .qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .ah_attr = device.route(1, 1, true)};
    for (const auto& [name, spoil] : faults) {
        ibv_qp_attr bad = good;
        spoil(bad);
        expect(ibv_modify_qp(pair.near.handle(), &bad, mask) != 0, name);
        pair.near.expect_state(IBV_QPS_INIT);
    }
    succeed(ibv_modify_qp(pair.near.handle(), &good, mask), "go on with good values");
}

/// A command as libmlx4 would write it, but with any values. Returns its errno.
template <class Response, class Command, class Private>
int write_command(Device& device, uint32_t code, Command command, const Private& extra)
{
    uint64_t response[sizeof(Response) / sizeof(uint64_t) + 2];
    command.response = uintptr_t(response);
    constexpr size_t size = sizeof(ib_uverbs_cmd_hdr) + sizeof command + sizeof extra;
    const ib_uverbs_cmd_hdr header{code, size / 4, sizeof response / 4};

    std::string bytes;
    const auto append = [&](const auto& part) {
        bytes.append(reinterpret_cast<const char*>(&part), sizeof part);
    };
    append(header);
    append(command);
    append(extra);
    return write(device.context()->cmd_fd, bytes.data(), size) < 0 ? errno : 0;
}

void bad_queue_memory(Device& device)
{
    // First, so that its rings do not fill the hole after the area.
    const QueuePair other(device, {});
    constexpr size_t size = size_t{4} * page_size;
    void* area =
        mmap(nullptr, size + page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(area == MAP_FAILED ? -1 : 0, "map the rings");
    const auto start = uintptr_t(area);
    const uint64_t hole = start + size;
    check(munmap(static_cast<char*>(area) + size, page_size), "make a hole");

    const auto cq = [&](uint64_t ring, uint64_t record) {
        return write_command<ib_uverbs_create_cq_resp>(
            device, IB_USER_VERBS_CMD_CREATE_CQ,
            ib_uverbs_create_cq{.cqe = 255, .comp_channel = -1}, mlx4_ib_create_cq{ring, record});
    };
    const auto srq = [&](uint64_t ring, uint64_t record) {
        return write_command<ib_uverbs_create_srq_resp>(
            device, IB_USER_VERBS_CMD_CREATE_SRQ,
            ib_uverbs_create_srq{.pd_handle = device.domain()->handle, .max_wr = 255, .max_sge = 1},
            mlx4_ib_create_srq{ring, record});
    };
    const auto qp_with = [&](const auto& extra) {
        return write_command<ib_uverbs_create_qp_resp>(
            device, IB_USER_VERBS_CMD_CREATE_QP,
            ib_uverbs_create_qp{.pd_handle = device.domain()->handle,
                                .send_cq_handle = other.send_cq()->handle,
                                .recv_cq_handle = other.send_cq()->handle,
                                .max_recv_wr = 1,
                                .qp_type = IBV_QPT_RC},
            extra);
    };
    const auto qp = [&](uint64_t ring, uint64_t record) {
        return qp_with(mlx4_ib_create_qp{ring, record, 6, 6});
    };

    using Create = std::function<int(uint64_t, uint64_t)>;
    for (const Create& create : {Create(cq), Create(srq), Create(qp)}) {
        expect_equal(create(start + 64, start), EINVAL, "the error for a misaligned ring");
        expect_equal(create(hole - page_size, start), EFAULT, "the error for a short ring");
        expect_equal(create(-uint64_t{page_size}, start), EINVAL, "the error for a wrapping ring");
        expect_equal(create(start, hole - 2), EINVAL, "the error for a record across pages");
        expect_equal(create(start, hole), EFAULT, "the error for a missing record");
        succeed(create(start, hole - 8), "create it in good memory");
    }
    for (const auto& [entries, stride] :
         {std::pair<uint8_t, uint8_t>{200, 6}, {16, 6}, {6, 5}, {6, 11}})
        expect_equal(qp_with(mlx4_ib_create_qp{start, start, entries, stride}), EINVAL,
                     "the error for a send ring's shape");
    expect_equal(qp_with(mlx4_ib_create_qp{start, start, 6, 6, 0, 0, 64}), EOPNOTSUPP,
                 "the error for inline receives");
    expect_equal(qp_with(uint64_t{start}), EINVAL, "the error for a short command");
}

void only_own_pages_map(Device& device)
{
    const auto maps = [&](size_t pages, int kind, off_t page) {
        void* area = mmap(nullptr, pages * page_size, PROT_WRITE, kind, device.context()->cmd_fd,
                          page * page_size);
        return area != MAP_FAILED && munmap(area, pages * page_size) == 0;
    };
    expect(maps(1, MAP_SHARED, 0) && maps(1, MAP_SHARED, 1), "its own two pages");
    expect(!maps(2, MAP_SHARED, 0) && !maps(2, MAP_SHARED, 1), "no neighbour's page");
    expect(!maps(1, MAP_SHARED, 2) && !maps(1, MAP_SHARED, 1LL << 32), "no other page");
    expect(!maps(1, MAP_PRIVATE, 0), "no private copy");
}

constexpr Case cases[] = {
    {"driver", "colliding_groups", colliding_groups},
    {"driver", "changes_in_init", changes_in_init},
    {"driver", "one_group_under_two_lids", one_group_under_two_lids},
    {"driver", "region_becomes_writable", region_gains_the_right_to_write<true>},
    {"driver", "region_stays_read_only", region_gains_the_right_to_write<false>},
    {"driver", "attributes_out_of_range", attributes_out_of_range},
    {"driver", "bad_queue_memory", bad_queue_memory},
    {"driver", "only_own_pages_map", only_own_pages_map},
};

} // namespace

std::span<const Case> driver_cases()
{
    return cases;
}

} // namespace cmxx::verbs
