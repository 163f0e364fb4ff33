// SPDX-License-Identifier: GPL-2.0
/// Regions and windows, used as they may be. protection.cpp oversteps them.
#include "tests/verbs/fixture.hpp"

namespace cmxx::verbs {
namespace {

/// Writes, reads and adds through a view of the pair's target, from its first byte to its last.
void use_fully(Pair& pair, const Slice& view)
{
    const Slice data = pair.source.first(view.length);
    const Slice copy = pair.source.part(view.length, view.length);
    pair.near.run(write_of(data, view));
    view.expect_copy_of(data);
    copy.clear();
    pair.near.run(read_into(copy, view));
    copy.expect_copy_of(data);

    pair.near.run(fetch_add(copy, view.from(8), 1));
    expect_equal(view.from(8).word(), data.from(8).word() + 1, "the sum");
    view.clear();
    pair.target.expect_blank();
}

/// Starts and ends inside pages.
Slice odd_part(const Pair& pair, uint32_t page = 0)
{
    return pair.target.part(page * page_size + 1000, 2 * page_size + 3);
}

void unaligned_region(Device& device)
{
    Pair pair(device);
    const Slice part = odd_part(pair);
    const Owned<ibv_mr, ibv_dereg_mr> region(
        check(ibv_reg_mr(device.domain(), part.data, part.length, all_rights), "register"));
    use_fully(pair, part.with_key(region->rkey));
}

void region_at_another_address(Device& device)
{
    Pair pair(device);
    Slice view = odd_part(pair);
    // Linux's driver picks a page size by the process's address, so the low bits have to agree.
    view.address |= 0xabcd'0000'0000'0000;
    const Owned<ibv_mr, ibv_dereg_mr> region(
        check(ibv_reg_mr_iova(device.domain(), view.data, view.length, view.address, all_rights),
              "register"));
    use_fully(pair, view.with_key(region->rkey));
}

void large_region(Device& device)
{
    constexpr uint32_t size = 4 << 20;
    Pair pair(device);
    const Memory large(device.domain(), size);
    const Slice end = large.from(size - pair.source.length);
    pair.near.run(write_of(pair.source, end));
    end.expect_copy_of(pair.source);
    large.first(size - end.length).expect_blank();
}

void reregistration(Device& device)
{
    Pair pair(device);
    const Domain other = device.new_domain();
    const Memory memory(other.get(), page_size, IBV_ACCESS_LOCAL_WRITE);
    ibv_mr* region = memory.region();
    const auto change = [&](int what, const Slice& part) {
        check(ibv_rereg_mr(region, what, device.domain(), part.data, part.length,
                           what & IBV_REREG_MR_CHANGE_ACCESS ? all_rights : 0),
              "register again");
    };
    const Slice data = pair.source.first(page_size);

    change(IBV_REREG_MR_CHANGE_PD, memory);
    pair.near.run(read_into(memory.with_key(region->lkey), data));
    memory.expect_copy_of(data);
    change(IBV_REREG_MR_CHANGE_ACCESS, memory);
    use_fully(pair, memory.with_key(region->rkey));
    change(IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS, odd_part(pair));
    use_fully(pair, odd_part(pair).with_key(region->rkey));
    memory.expect_blank();
}

template <ibv_mw_type type> void access_inside(Device& device)
{
    Pair pair(device);
    Window window(device.domain(), type);
    use_fully(pair, window.bind(pair.far, pair.target, odd_part(pair)));
}

template <ibv_mw_type type> void window_grants_more_than_its_region(Device& device)
{
    Pair pair(device);
    const Memory closed(device.domain(), page_size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    Window window(device.domain(), type);
    use_fully(pair, window.bind(pair.far, closed, closed));
}

void type_1_moves_and_serves_any_qp(Device& device)
{
    Pair pair(device);
    Pair other(device);
    Window window(device.domain(), IBV_MW_TYPE_1);
    for (uint32_t page = 0; page < 3; ++page)
        use_fully(pair, window.bind(other.far, pair.target, odd_part(pair, page)));
}

void type_2_zero_based(Device& device)
{
    Pair pair(device);
    Window window(device.domain(), IBV_MW_TYPE_2);
    use_fully(pair, window.bind(pair.far, pair.target, odd_part(pair, 1),
                                remote_rights | IBV_ACCESS_ZERO_BASED));
}

void type_2_binds_again_after_invalidation(Device& device)
{
    Pair pair(device);
    Window window(device.domain(), IBV_MW_TYPE_2);
    Slice view = window.bind(pair.far, pair.target, odd_part(pair));
    pair.far.run({.opcode = IBV_WR_LOCAL_INV, .key = view.rkey});
    view = window.bind(pair.far, pair.target, odd_part(pair, 1));
    use_fully(pair, view);

    const Slice message = pair.source.first(3000);
    pair.far.post_receive({pair.target});
    pair.near.run({.opcode = IBV_WR_SEND_WITH_INV, .local = {message}, .key = view.rkey});
    const ibv_wc completion = pair.expect_arrival(message);
    expect_equal(completion.wc_flags, IBV_WC_WITH_INV, "the receive's flags");
    expect_equal(completion.invalidated_rkey, view.rkey, "the key invalidated");
    use_fully(pair, window.bind(pair.far, pair.target, odd_part(pair, 2)));
}

constexpr Case cases[] = {
    {"regions", "unaligned_region", unaligned_region},
    {"regions", "region_at_another_address", region_at_another_address},
    {"regions", "large_region", large_region},
    {"regions", "reregistration", reregistration},
    {"windows", "type_1_inside", access_inside<IBV_MW_TYPE_1>},
    {"windows", "type_2_inside", access_inside<IBV_MW_TYPE_2>},
    {"windows", "type_1_grants_more", window_grants_more_than_its_region<IBV_MW_TYPE_1>},
    {"windows", "type_2_grants_more", window_grants_more_than_its_region<IBV_MW_TYPE_2>},
    {"windows", "type_1_moves_and_serves_any_qp", type_1_moves_and_serves_any_qp},
    {"windows", "type_2_zero_based", type_2_zero_based},
    {"windows", "type_2_binds_again_after_invalidation", type_2_binds_again_after_invalidation},
};

} // namespace

std::span<const Case> memory_cases()
{
    return cases;
}

} // namespace cmxx::verbs
