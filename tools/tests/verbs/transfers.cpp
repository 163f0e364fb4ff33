// SPDX-License-Identifier: GPL-2.0
/// Data that must arrive.
#include "tests/verbs/fixture.hpp"

#include <endian.h>

#include <cstring>

namespace cmxx::verbs {
namespace {

/// Around the edges of a word and of a packet, and then many packets.
constexpr uint32_t lengths[] = {0, 1, 3, 4, 1023, 1024, 1025, 2048, 60001};
constexpr uint32_t immediate = 0x01020304;

void expect_immediate(const ibv_wc& completion)
{
    expect(completion.wc_flags & IBV_WC_WITH_IMM, "an immediate");
    expect_equal(be32toh(completion.imm_data), immediate, "the immediate");
}

void expect_gid(const ibv_gid& actual, const ibv_gid& wanted)
{
    expect(std::memcmp(actual.raw, wanted.raw, sizeof wanted.raw) == 0, "the GRH to have the GID");
}

template <ibv_qp_type type> void sends(Device& device)
{
    Pair pair(device, {type});
    for (const uint32_t length : lengths) {
        if (type != IBV_QPT_UD || length <= 2048)
            expect_equal(pair.exchange(length).wc_flags, 0, "the receive's flags");
    }
}

template <ibv_qp_type type> void sends_with_immediate(Device& device)
{
    Pair pair(device, {type});
    for (const uint32_t length : {0, 100, 2000}) {
        const Slice message = pair.source.first(length);
        pair.far.post_receive({pair.target});
        pair.near.run({.opcode = IBV_WR_SEND_WITH_IMM, .local = {message}, .immediate = immediate});
        expect_immediate(pair.expect_arrival(message));
    }
}

template <ibv_qp_type type> void sends_inline(Device& device)
{
    Pair pair(device, {.type = type, .inline_bytes = 400});
    for (const uint32_t length : {1, 44, 45, 104, 400}) {
        // Inline data needs no key.
        const Slice message = pair.source.first(length).with_key(0);
        pair.far.post_receive({pair.target});
        pair.near.run({.local = {message.first(length / 3), message.from(length / 3)},
                       .flags = IBV_SEND_INLINE});
        pair.expect_arrival(message);
    }
}

template <ibv_qp_type type> void writes(Device& device)
{
    Pair pair(device, {type});
    constexpr uint32_t offset = page_size - 1;
    for (const uint32_t length : lengths) {
        const Slice data = pair.source.part(5, length);
        pair.near.run(write_of(data, pair.target.from(offset)));
        // An unreliable write completes before it has arrived; a later send arrives after it.
        pair.far.post_receive({});
        pair.near.run({});
        pair.far.received(0);
        pair.target.first(offset).expect_blank();
        pair.target.from(offset).expect_only(data);
        pair.target.clear();
    }
}

template <ibv_qp_type type> void writes_with_immediate(Device& device)
{
    Pair pair(device, {type});
    for (const uint32_t length : lengths) {
        const Slice data = pair.source.first(length);
        pair.far.post_receive({});
        pair.near.run({.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                       .local = {data},
                       .remote = pair.target,
                       .immediate = immediate});
        expect_immediate(pair.far.received(length, IBV_WC_RECV_RDMA_WITH_IMM));
        pair.target.expect_only(data);
        pair.target.clear();
    }
}

void reads(Device& device)
{
    Pair pair(device);
    for (const uint32_t length : lengths) {
        const Slice data = pair.source.part(page_size - 1, length);
        expect_equal(pair.near.run(read_into(pair.target.first(length), data)).byte_len, length,
                     "the length read");
        pair.target.expect_only(data);
        pair.target.clear();
    }
    pair.far.expect_no_completion();
}

void empty_transfers_need_no_key(Device& device)
{
    Pair pair(device);
    pair.near.run({IBV_WR_RDMA_WRITE});
    pair.near.run({IBV_WR_RDMA_READ});
}

void every_mtu(Device& device)
{
    for (int mtu = IBV_MTU_256; mtu <= device.port(1).active_mtu; ++mtu)
        Pair(device, {.mtu = ibv_mtu(mtu)}).exchange(3 * page_size + 1);
}

/// Pieces of `size` bytes with gaps between them, from the end of the memory to its start.
Slices scattered(const Slice& memory, uint32_t count, uint32_t size)
{
    Slices pieces;
    while (count--)
        pieces.push_back(memory.part(count * (size + 7), size));
    return pieces;
}

void expect_same_bytes(const Slices& copy, const Slices& original)
{
    const auto joined = [](const Slices& pieces) {
        std::string bytes;
        for (const Slice& piece : pieces)
            bytes.append(reinterpret_cast<char*>(piece.data), piece.length);
        return bytes;
    };
    expect(joined(copy) == joined(original), "the pieces to hold the same bytes");
    for (const Slice& piece : copy)
        piece.clear();
}

void many_segments(Device& device)
{
    Pair pair(device, {.segments = 28});
    const Slices gathered = scattered(pair.source, 28, 300);
    const Slices spread = scattered(pair.target, 25, 336);
    constexpr uint32_t length = 28 * 300;

    pair.far.post_receive(spread);
    pair.near.run({.local = gathered});
    pair.far.received(length);
    expect_same_bytes(spread, gathered);

    pair.near.run({IBV_WR_RDMA_WRITE, gathered, pair.target});
    expect_same_bytes({pair.target.first(length)}, gathered);

    pair.near.run({IBV_WR_RDMA_READ, spread, pair.source});
    expect_same_bytes(spread, {pair.source.first(length)});
    pair.target.expect_blank();
}

void fetch_and_add(Device& device)
{
    Pair pair(device);
    constexpr uint64_t start = 0x01020304ffffffff;
    pair.source.word() = start;
    expect_equal(pair.near.run(fetch_add(pair.target, pair.source, 2)).byte_len, 8, "the length");
    expect_equal(pair.target.word(), start, "the value fetched");
    expect_equal(pair.source.word(), start + 2, "the sum");
}

void compare_and_swap(Device& device)
{
    Pair pair(device);
    constexpr uint64_t start = 0x1122334455667788;
    constexpr uint64_t swap = 0x0a0b0c0d0e0f1011;
    pair.source.word() = start;
    for (const uint64_t guess : {start ^ 1ULL << 63, start + 0ULL}) {
        pair.target.clear();
        pair.near.run({.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
                       .local = {pair.target.first(8)},
                       .remote = pair.source,
                       .compare_or_add = guess,
                       .swap = swap});
        expect_equal(pair.target.word(), start, "the value fetched");
        expect_equal(pair.source.word(), guess == start ? swap : start, "the value left");
    }
}

void fence_waits_for_a_read(Device& device)
{
    Pair pair(device);
    const Memory relay(device.domain(), Pair::memory_size);
    pair.near.post(read_into(relay, pair.source));
    pair.near.post({IBV_WR_RDMA_WRITE, {relay}, pair.target, IBV_SEND_FENCE});
    pair.near.sent();
    pair.near.sent();
    pair.target.expect_copy_of(pair.source);
}

void datagram_names_its_sender(Device& device)
{
    Pair pair(device, {IBV_QPT_UD}, {.type = IBV_QPT_UD, .port = 2});
    ibv_ah_attr route = device.route(1, 2, true);
    route.sl = 3;
    pair.near.address_to(route);
    const ibv_wc completion = pair.exchange(100);
    expect_equal(completion.src_qp, pair.near.number(), "the source QP");
    expect_equal(completion.slid, device.port(1).lid, "the source LID");
    expect_equal(completion.sl, route.sl, "the service level");
    expect_equal(completion.wc_flags, IBV_WC_GRH, "the receive's flags");
    const auto* header = reinterpret_cast<ibv_grh*>(pair.target.data);
    expect_gid(header->sgid, device.gid(1));
    expect_gid(header->dgid, device.gid(2));
}

template <uint8_t from, uint8_t to> void between_ports(Device& device)
{
    for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
        const bool global = from > to;
        Pair pair(device, {.type = type, .port = from, .global = global},
                  {.type = type, .port = to, .global = global});
        expect_equal(pair.exchange(2000).slid, device.port(from).lid, "the source LID");
    }
}

/// The card hands a group's packets to its own members without the switch, so none has to join.
void multicast(Device& device)
{
    constexpr ibv_gid group{{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3}};
    constexpr uint16_t lid = 0xc0ff;
    Pair stays(device, {IBV_QPT_UD});
    Pair leaves(device, {IBV_QPT_UD});
    QueuePair& sender = stays.near;
    sender.address_to(
        {.grh = {.dgid = group, .hop_limit = 1}, .dlid = lid, .is_global = 1, .port_num = 1});
    sender.destination.qpn = 0xffffff;
    const Slice message = stays.source.first(200);

    for (Pair* member : {&leaves, &stays}) {
        succeed(ibv_attach_mcast(member->far.handle(), &group, lid), "attach");
        member->far.post_receive({member->target});
    }
    sender.run(send_of(message));
    for (Pair* member : {&leaves, &stays}) {
        expect_equal(member->expect_arrival(message).src_qp, sender.number(), "the source QP");
        expect_gid(reinterpret_cast<ibv_grh*>(member->target.data)->dgid, group);
        member->far.post_receive({member->target});
    }

    succeed(ibv_detach_mcast(leaves.far.handle(), &group, lid), "detach");
    sender.run(send_of(message));
    stays.expect_arrival(message);
    succeed(ibv_detach_mcast(stays.far.handle(), &group, lid), "detach");

    // The receive of the one that left is still there for this.
    leaves.near.run(send_of(leaves.source.first(10)));
    leaves.expect_arrival(leaves.source.first(10));
}

/// Rounds of sends, writes, reads and additions, all in flight at once.
template <uint8_t far_port> void mixed_traffic(Device& device)
{
    constexpr uint32_t rounds = 20;
    constexpr uint32_t slots = Pair::memory_size / page_size;
    Pair pair(device, {.mtu = IBV_MTU_512}, {.port = far_port, .mtu = IBV_MTU_512});
    const Memory counter(device.domain(), page_size);
    uint64_t additions = 0;

    for (uint32_t round = 0; round < rounds; ++round) {
        pair.source.fill();
        pair.target.clear();
        const auto data = [&](uint32_t slot) {
            return pair.source.part(slot * page_size, 1 + (round * slots + slot) * 997 % page_size);
        };
        const auto room = [&](uint32_t slot) {
            return pair.target.part(slot * page_size, page_size);
        };
        const auto work = [&](uint32_t slot) {
            const Work kinds[] = {send_of(data(slot)), write_of(data(slot), room(slot)),
                                  read_into(room(slot).first(data(slot).length), data(slot)),
                                  fetch_add(room(slot), counter, 1)};
            return kinds[(slot + round) % std::size(kinds)];
        };

        for (uint32_t slot = 0; slot < slots; ++slot) {
            const Work next = work(slot);
            if (next.opcode == IBV_WR_SEND)
                pair.far.post_receive({room(slot)});
            pair.near.post(next);
        }
        for (uint32_t slot = 0; slot < slots; ++slot) {
            const ibv_wc_opcode opcode = pair.near.sent().opcode;
            if (opcode == IBV_WC_SEND)
                pair.far.received(data(slot).length);
            if (opcode == IBV_WC_FETCH_ADD)
                expect_equal(room(slot).word(), additions++, "the value fetched");
            else
                room(slot).expect_only(data(slot));
        }
    }
    expect_equal(counter.word(), additions, "the count of additions");
    pair.far.expect_no_completion();
}

/// Ends once some messages have been lost and some have not, so it needs a lossy fabric.
void uc_loses_whole_messages(Device& device)
{
    constexpr uint32_t length = 5000;
    Pair pair(device, {IBV_QPT_UC});
    uint32_t sent = 0;
    uint32_t arrived = 0;
    uint32_t latest = 0;
    const auto message = [&](uint32_t number) { return pair.source.part(number % 1000, length); };

    pair.far.post_receive({pair.target});
    await("losses and arrivals", [&] {
        ++sent;
        pair.near.run(
            {.opcode = IBV_WR_SEND_WITH_IMM, .local = {message(sent)}, .immediate = sent});
        ibv_wc completion{};
        if (ibv_poll_cq(pair.far.receive_cq(), 1, &completion) == 1) {
            expect_equal(completion.status, IBV_WC_SUCCESS, "the status");
            expect_equal(completion.byte_len, length, "the length received");
            expect(be32toh(completion.imm_data) > latest, "messages in order");
            latest = be32toh(completion.imm_data);
            pair.target.expect_only(message(latest));
            ++arrived;
            pair.far.post_receive({pair.target});
        }
        return arrived >= 20 && latest >= arrived + 10;
    });
}

constexpr Case cases[] = {
    {"transfers", "rc_send", sends<IBV_QPT_RC>},
    {"transfers", "uc_send", sends<IBV_QPT_UC>},
    {"transfers", "ud_send", sends<IBV_QPT_UD>},
    {"transfers", "rc_send_with_immediate", sends_with_immediate<IBV_QPT_RC>},
    {"transfers", "uc_send_with_immediate", sends_with_immediate<IBV_QPT_UC>},
    {"transfers", "ud_send_with_immediate", sends_with_immediate<IBV_QPT_UD>},
    {"transfers", "rc_inline", sends_inline<IBV_QPT_RC>},
    {"transfers", "uc_inline", sends_inline<IBV_QPT_UC>},
    {"transfers", "ud_inline", sends_inline<IBV_QPT_UD>},
    {"transfers", "rc_write", writes<IBV_QPT_RC>},
    {"transfers", "uc_write", writes<IBV_QPT_UC>},
    {"transfers", "rc_write_with_immediate", writes_with_immediate<IBV_QPT_RC>},
    {"transfers", "uc_write_with_immediate", writes_with_immediate<IBV_QPT_UC>},
    {"transfers", "read", reads},
    {"transfers", "empty_transfers_need_no_key", empty_transfers_need_no_key},
    {"transfers", "every_mtu", every_mtu},
    {"transfers", "many_segments", many_segments},
    {"transfers", "fetch_and_add", fetch_and_add},
    {"transfers", "compare_and_swap", compare_and_swap},
    {"transfers", "fence_waits_for_a_read", fence_waits_for_a_read},
    {"routes", "datagram_names_its_sender", datagram_names_its_sender},
    {"routes", "port_1_to_port_2", between_ports<1, 2>},
    {"routes", "port_2_to_port_1_with_grh", between_ports<2, 1>},
    {"routes", "within_port_2", between_ports<2, 2>},
    {"routes", "multicast", multicast},
    {"traffic", "mixed_within_a_port", mixed_traffic<1>},
    {"traffic", "mixed_through_the_switch", mixed_traffic<2>},
    {"loss", "uc_loses_whole_messages", uc_loses_whole_messages},
};

} // namespace

std::span<const Case> transfer_cases()
{
    return cases;
}

} // namespace cmxx::verbs
