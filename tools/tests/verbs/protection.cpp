// SPDX-License-Identifier: GPL-2.0
/// Wrong keys, domains, rights and bounds. Each group is the kind that the model logs.
#include "tests/verbs/fixture.hpp"

namespace cmxx::verbs {
namespace {

/// A pair whose far end has bound a window to a page in the middle of the target.
struct Windowed : Pair {
    Windowed(Device& device, ibv_mw_type type, unsigned rights = remote_rights)
        : Pair(device), window(device.domain(), type),
          view(window.bind(far, target, target.part(page_size + 8, page_size), rights))
    {
        // So that a refusal which follows is not that of a window which never worked.
        near.run(read_into(source.from(source.length - view.length), view));
    }

    Work write_at(uint32_t offset) const { return write_of(source.first(8), view.from(offset)); }

    Window window;
    Slice view;
};

Work small_write(const Pair& pair, const Slice& remote)
{
    return write_of(pair.source.first(8), remote);
}

void expect_bad_receive(Pair& pair, const Slice& buffer)
{
    pair.far.post_receive({buffer});
    pair.near.run(send_of(pair.source.first(8)), IBV_WC_REM_OP_ERR);
    pair.far.receive_failed(IBV_WC_LOC_PROT_ERR);
    buffer.expect_blank();
}

void wrong_lkey(Device& device)
{
    Pair pair(device);
    pair.expect_local_error(write_of(pair.source.with_key(pair.source.lkey ^ 1), pair.target));
    pair.near.run(small_write(pair, pair.target), IBV_WC_WR_FLUSH_ERR);
}

void wrong_receive_lkey(Device& device)
{
    Pair pair(device);
    expect_bad_receive(pair, pair.target.with_key(pair.target.lkey ^ 1));
}

void wrong_rkey(Device& device)
{
    Pair pair(device);
    pair.expect_refusal(small_write(pair, pair.target.with_key(pair.target.rkey ^ 1)));
}

void deregistered_rkey(Device& device)
{
    Pair pair(device);
    ibv_mr* region =
        check(ibv_reg_mr(device.domain(), pair.target.data, page_size, all_rights), "register");
    const Slice view = pair.target.with_key(region->rkey);
    succeed(ibv_dereg_mr(region), "deregister");
    pair.expect_refusal(small_write(pair, view));
}

void wrong_q_key(Device& device)
{
    Pair pair(device, {IBV_QPT_UD});
    const uint32_t before = device.port(1).qkey_viol_cntr;
    pair.far.post_receive({pair.target});
    pair.near.destination.q_key = usual_q_key + 1;
    pair.near.run(send_of(pair.source.first(10)));
    pair.near.destination.q_key = usual_q_key;
    pair.near.run(send_of(pair.source.first(20)));
    pair.expect_arrival(pair.source.first(20));
    expect_equal(device.port(1).qkey_viol_cntr, before + 1, "the count of Q_Key violations");
}

/// The subnet has only the default partition, so the second entry admits to none.
void wrong_p_key(Device& device)
{
    Pair pair(device, {.type = IBV_QPT_UD, .p_key_index = 1}, {IBV_QPT_UD});
    const uint32_t before = device.port(1).bad_pkey_cntr;
    pair.far.post_receive({pair.target});
    pair.near.run(send_of(pair.source.first(10)));
    await("a P_Key violation", [&] { return device.port(1).bad_pkey_cntr == before + 1; });
    pair.target.expect_blank();
}

void window_as_lkey(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_1);
    pair.expect_local_error(write_of(pair.view, pair.source));
}

void type_1_old_key(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_1);
    pair.window.bind(pair.far, pair.target, pair.view);
    pair.expect_refusal(pair.write_at(0));
}

void type_1_unbound(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_1);
    pair.view = pair.window.bind(pair.far, pair.target, pair.view.first(0));
    pair.expect_refusal(pair.write_at(0));
}

void type_2_after_local_invalidation(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_2);
    pair.far.run({.opcode = IBV_WR_LOCAL_INV, .key = pair.view.rkey});
    pair.expect_refusal(pair.write_at(0));
}

void type_2_after_remote_invalidation(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_2);
    pair.far.post_receive({});
    pair.near.run({.opcode = IBV_WR_SEND_WITH_INV, .key = pair.view.rkey});
    pair.far.received(0);
    pair.expect_refusal(pair.write_at(0));
}

void foreign_lkey(Device& device)
{
    const Domain other = device.new_domain();
    const Memory foreign(other.get(), page_size);
    foreign.fill();
    Pair pair(device);
    pair.expect_local_error(write_of(foreign, pair.target));
}

void foreign_rkey(Device& device)
{
    const Domain other = device.new_domain();
    const Memory foreign(other.get(), page_size);
    Pair pair(device);
    pair.expect_refusal(small_write(pair, foreign));
    foreign.expect_blank();
}

void foreign_address_handle(Device& device)
{
    const Domain other = device.new_domain();
    Pair pair(device, {IBV_QPT_UD});
    pair.near.address_to(device.route(1, 1), other.get());
    pair.far.post_receive({pair.target});
    pair.expect_local_error(send_of(pair.source.first(10)));
}

void foreign_window(Device& device)
{
    const Domain other = device.new_domain();
    Pair pair(device);
    Window window(other.get(), IBV_MW_TYPE_2);
    pair.expect_local_error(window.binding(pair.target, pair.target), IBV_WC_MW_BIND_ERR);
}

void type_2_through_another_qp(Device& device)
{
    Windowed owner(device, IBV_MW_TYPE_2);
    Pair(device).expect_refusal(owner.write_at(0));
    owner.target.expect_blank();
}

/// The request that needs just this right.
Work needing(unsigned right, const Pair& pair, const Slice& remote)
{
    if (right == IBV_ACCESS_REMOTE_READ)
        return read_into(pair.target.first(8), remote);
    return right == IBV_ACCESS_REMOTE_WRITE ? small_write(pair, remote)
                                            : fetch_add(pair.source, remote, 1);
}

template <unsigned right> void region_lacks(Device& device)
{
    Pair pair(device);
    const Memory memory(device.domain(), page_size, all_rights & ~right);
    if (right == IBV_ACCESS_REMOTE_READ)
        memory.fill();
    pair.expect_refusal(needing(right, pair, memory));
    if (right != IBV_ACCESS_REMOTE_READ)
        memory.expect_blank();
}

template <unsigned right> void qp_lacks(Device& device)
{
    Pair pair(device, {}, {.rights = remote_rights & ~right});
    const Slice& remote = right == IBV_ACCESS_REMOTE_READ ? pair.source : pair.target;
    pair.expect_refusal(needing(right, pair, remote), IBV_WC_REM_INV_REQ_ERR);
}

template <ibv_mw_type type, unsigned right> void window_lacks(Device& device)
{
    Windowed pair(device, type, remote_rights & ~right);
    pair.expect_refusal(needing(right, pair, pair.view));
}

template <ibv_mw_type type> void window_lacks_read(Device& device)
{
    Pair pair(device);
    Window window(device.domain(), type);
    const Slice view = window.bind(pair.far, pair.source, pair.source, IBV_ACCESS_REMOTE_WRITE);
    pair.expect_refusal(needing(IBV_ACCESS_REMOTE_READ, pair, view));
}

void receive_into_read_only(Device& device)
{
    const Memory read_only(device.domain(), page_size, 0);
    Pair pair(device);
    expect_bad_receive(pair, read_only);
}

void read_into_read_only(Device& device)
{
    const Memory read_only(device.domain(), page_size, 0);
    Pair pair(device);
    pair.expect_local_error(read_into(read_only, pair.source));
    read_only.expect_blank();
}

template <unsigned rights> void bind_to_region_with(Device& device)
{
    Pair pair(device);
    const Memory memory(device.domain(), page_size, rights);
    Window window(device.domain(), IBV_MW_TYPE_1);
    pair.expect_local_error(window.binding(memory, memory), IBV_WC_MW_BIND_ERR);
}

void invalidating_type_1(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_1);
    pair.expect_local_error({.opcode = IBV_WR_LOCAL_INV, .key = pair.view.rkey},
                            IBV_WC_MW_BIND_ERR);
}

void gather_past_the_end(Device& device)
{
    Pair pair(device);
    pair.expect_local_error(write_of(pair.source.part(1, pair.source.length), pair.target));
}

void write_past_the_end(Device& device)
{
    Pair pair(device);
    pair.expect_refusal(write_of(pair.source, pair.target.from(1)));
}

void read_before_the_start(Device& device)
{
    Pair pair(device);
    Slice before = pair.source;
    --before.address;
    pair.expect_refusal(read_into(pair.target.first(8), before));
}

void address_wraps_around(Device& device)
{
    Pair pair(device);
    Slice wrapping = pair.target;
    wrapping.address = UINT64_MAX - 3;
    pair.expect_refusal(small_write(pair, wrapping));
}

template <ibv_mw_type type, unsigned flags = 0> void past_the_window(Device& device)
{
    Windowed pair(device, type, remote_rights | flags);
    pair.expect_refusal(pair.write_at(pair.view.length - 7));
}

template <ibv_mw_type type> void before_the_window(Device& device)
{
    Windowed pair(device, type);
    --pair.view.address;
    pair.expect_refusal(pair.write_at(0));
}

void window_past_its_region(Device& device)
{
    Pair pair(device);
    Window window(device.domain(), IBV_MW_TYPE_2);
    pair.expect_local_error(window.binding(pair.target, pair.target.part(1, pair.target.length)),
                            IBV_WC_MW_BIND_ERR);
}

void binding_a_bound_type_2(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_2);
    pair.far.run(pair.window.binding(pair.target, pair.view), IBV_WC_MW_BIND_ERR);
}

void deregistering_under_a_window(Device& device)
{
    Windowed pair(device, IBV_MW_TYPE_1);
    expect_equal(ibv_dereg_mr(pair.target.region()), EBUSY, "the error");
    pair.near.run(pair.write_at(0));
    pair.view.expect_only(pair.source.first(8));
}

constexpr Case cases[] = {
    {"key", "wrong_lkey", wrong_lkey},
    {"key", "wrong_receive_lkey", wrong_receive_lkey},
    {"key", "wrong_rkey", wrong_rkey},
    {"key", "deregistered_rkey", deregistered_rkey},
    {"key", "wrong_q_key", wrong_q_key},
    {"key", "wrong_p_key", wrong_p_key},
    {"key", "window_as_lkey", window_as_lkey},
    {"key", "type_1_old_key", type_1_old_key},
    {"key", "type_1_unbound", type_1_unbound},
    {"key", "type_2_after_local_invalidation", type_2_after_local_invalidation},
    {"key", "type_2_after_remote_invalidation", type_2_after_remote_invalidation},
    {"domain", "foreign_lkey", foreign_lkey},
    {"domain", "foreign_rkey", foreign_rkey},
    {"domain", "foreign_address_handle", foreign_address_handle},
    {"domain", "foreign_window", foreign_window},
    {"domain", "type_2_through_another_qp", type_2_through_another_qp},
    {"access", "region_lacks_read", region_lacks<IBV_ACCESS_REMOTE_READ>},
    {"access", "region_lacks_write", region_lacks<IBV_ACCESS_REMOTE_WRITE>},
    {"access", "region_lacks_atomic", region_lacks<IBV_ACCESS_REMOTE_ATOMIC>},
    {"access", "qp_lacks_read", qp_lacks<IBV_ACCESS_REMOTE_READ>},
    {"access", "qp_lacks_write", qp_lacks<IBV_ACCESS_REMOTE_WRITE>},
    {"access", "qp_lacks_atomic", qp_lacks<IBV_ACCESS_REMOTE_ATOMIC>},
    {"access", "type_1_lacks_read", window_lacks_read<IBV_MW_TYPE_1>},
    {"access", "type_1_lacks_write", window_lacks<IBV_MW_TYPE_1, IBV_ACCESS_REMOTE_WRITE>},
    {"access", "type_1_lacks_atomic", window_lacks<IBV_MW_TYPE_1, IBV_ACCESS_REMOTE_ATOMIC>},
    {"access", "type_2_lacks_read", window_lacks_read<IBV_MW_TYPE_2>},
    {"access", "type_2_lacks_write", window_lacks<IBV_MW_TYPE_2, IBV_ACCESS_REMOTE_WRITE>},
    {"access", "type_2_lacks_atomic", window_lacks<IBV_MW_TYPE_2, IBV_ACCESS_REMOTE_ATOMIC>},
    {"access", "receive_into_read_only", receive_into_read_only},
    {"access", "read_into_read_only", read_into_read_only},
    {"access", "bind_without_the_right", bind_to_region_with<IBV_ACCESS_LOCAL_WRITE>},
    {"access", "writable_window_on_read_only", bind_to_region_with<IBV_ACCESS_MW_BIND>},
    {"access", "invalidating_type_1", invalidating_type_1},
    {"bounds", "gather_past_the_end", gather_past_the_end},
    {"bounds", "write_past_the_end", write_past_the_end},
    {"bounds", "read_before_the_start", read_before_the_start},
    {"bounds", "address_wraps_around", address_wraps_around},
    {"bounds", "past_type_1", past_the_window<IBV_MW_TYPE_1>},
    {"bounds", "past_type_2", past_the_window<IBV_MW_TYPE_2>},
    {"bounds", "past_zero_based", past_the_window<IBV_MW_TYPE_2, IBV_ACCESS_ZERO_BASED>},
    {"bounds", "before_type_1", before_the_window<IBV_MW_TYPE_1>},
    {"bounds", "before_type_2", before_the_window<IBV_MW_TYPE_2>},
    {"bounds", "window_past_its_region", window_past_its_region},
    {"state", "binding_a_bound_type_2", binding_a_bound_type_2},
    {"state", "deregistering_under_a_window", deregistering_under_a_window},
};

} // namespace

std::span<const Case> protection_cases()
{
    return cases;
}

} // namespace cmxx::verbs
