// SPDX-License-Identifier: GPL-2.0
/// Layouts against bytes from elsewhere, since the driver and hermon-sim share the declarations.
#include "hw/core/event_ring.hpp"
#include "hw/prm/firmware.hpp"
#include "hw/prm/memory.hpp"
#include "hw/prm/wqe.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

template <size_t Count> std::array<Be32, Count> big_endian(const std::array<u32, Count>& words)
{
    std::array<Be32, Count> result{};
    for (size_t index = 0; index < Count; ++index)
        result[index] = words[index];
    return result;
}

Bytes bytes_of(const auto& object)
{
    return bytes_at(&object, sizeof object);
}

struct BindWqe {
    prm::ControlSegment control;
    prm::BindSegment bind;
};

struct Bind {
    u8 rights;
    bool type_2;
    bool zero_based;
    u32 rkey;
    u64 address;
    u64 length;
    std::array<u32, 12> words;
};

/// Read from the send ring after signalled binds by libmlx4 44, on a region with lkey 0x1000.
constexpr Bind binds[] = {
    {prm::right::remote_read,
     false,
     false,
     0x1101,
     0x123456781008,
     0x10203,
     {0x18, 3, 0x8c, 0, 0x20000000, 0, 0x1101, 0x1000, 0x1234, 0x56781008, 0, 0x10203}},
    {prm::right::atomic,
     false,
     false,
     0x1201,
     0x123456782010,
     0x10204,
     {0x18, 3, 0x8c, 0, 0x80000000, 0, 0x1201, 0x1000, 0x1234, 0x56782010, 0, 0x10204}},
    {prm::right::remote_write,
     true,
     true,
     0x1301,
     0x123456783018,
     0x10205,
     {0x18, 3, 0x8c, 0, 0x40000000, 0xc0000000, 0x1301, 0x1000, 0x1234, 0x56783018, 0, 0x10205}},
    {prm::right::remote,
     true,
     false,
     0x1401,
     0x123456784020,
     0x10206,
     {0x18, 3, 0x8c, 0, 0xe0000000, 0x80000000, 0x1401, 0x1000, 0x1234, 0x56784020, 0, 0x10206}},
};

} // namespace

TEST(a_bind_is_what_libmlx4_writes)
{
    for (const Bind& wanted : binds) {
        const Note note("rkey", wanted.rkey);
        BindWqe wqe{};
        wqe.control.opcode = prm::SendOpcode::bind_window;
        wqe.control.size = sizeof wqe / prm::wqe_size_unit;
        wqe.control.strong_order = 1;
        wqe.control.completion = prm::ControlSegment::signalled;
        wqe.bind.grant.rights = wanted.rights;
        wqe.bind.type_2 = wanted.type_2;
        wqe.bind.zero_based = wanted.zero_based;
        wqe.bind.new_rkey = wanted.rkey;
        wqe.bind.region_lkey = 0x1000;
        wqe.bind.address = wanted.address;
        wqe.bind.length = wanted.length;
        EXPECT_EQ(bytes_of(wqe), bytes_of(big_endian(wanted.words)));
    }
}

TEST(each_right_of_a_bind_has_its_flag)
{
    for (const Bind& wanted : binds) {
        const Note note("rkey", wanted.rkey);
        const auto wqe = std::bit_cast<BindWqe>(big_endian(wanted.words));
        EXPECT_EQ(wqe.bind.grant.remote_read, (wanted.rights & prm::right::remote_read) != 0);
        EXPECT_EQ(wqe.bind.grant.remote_write, (wanted.rights & prm::right::remote_write) != 0);
        EXPECT_EQ(wqe.bind.grant.atomic, (wanted.rights & prm::right::atomic) != 0);
    }
}

TEST(the_command_register_has_its_seven_words)
{
    prm::CommandRegister command{};
    command.input = 0x0102030405060708;
    command.input_modifier = 0x090a0b0c;
    command.output = 0x1112131415161718;
    command.token = 0x2122;
    command.control.go = 1;
    command.control.toggle = 1;
    command.control.opcode_modifier = 2;
    command.control.opcode = prm::Command::map_icm;
    EXPECT_EQ(bytes_of(command),
              bytes_of(big_endian<7>({0x01020304, 0x05060708, 0x090a0b0c, 0x11121314, 0x15161718,
                                      0x21220000, 0x00a02ffa})));
}

TEST(addresses_share_their_words_with_small_fields)
{
    prm::PageMapping run{};
    run.icm_address = 0x100002000;
    run.first_page = 0xabcd00040000 >> prm::log_page_size;
    run.log_pages = 6;
    EXPECT_EQ(bytes_of(run), bytes_of(big_endian<4>({1, 0x2000, 0xabcd, 0x00040006})));

    prm::Mtt entry{};
    entry.point_at(0xfedc00003000);
    EXPECT_EQ(bytes_of(entry), bytes_of(big_endian<2>({0xfedc, 0x3001})));

    prm::QueuePages pages{};
    pages.log_page_size = 4;
    pages.mtt_offset = 0x1234567840;
    EXPECT_EQ(bytes_of(pages), bytes_of(big_endian<2>({0x04000012, 0x34567840})));
}

TEST(a_finished_command_is_read_from_its_event)
{
    const auto event =
        std::bit_cast<prm::Eqe>(big_endian<8>({0x000a0000, 7, 0, 0x21, 0x12, 0x34, 0, 0x80}));
    EXPECT(event.type == prm::EventType::command_done);
    EXPECT_EQ(event.command.token, 7);
    EXPECT(event.command.status == prm::Status::region_has_windows);
    EXPECT_EQ(event.command.output, 0x1200000034);
    EXPECT_EQ(event.owner, 1);
}

TEST(four_event_queues_share_a_doorbell_page)
{
    EXPECT_EQ(prm::uar::eq_doorbell(3), 0x818);
    EXPECT_EQ(prm::uar::eq_doorbell(4), 0x1800);
    EXPECT_EQ(bytes_of(hermon::EventRing(8).report(true)), bytes_of(big_endian<1>({0x80000000})));
}

SUITE("hermon_layouts");
