// SPDX-License-Identifier: GPL-2.0
/// The card's identity and its counts of transport errors, under /sys/class/infiniband.
#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

const Device& owner_of_files(device* files)
{
    return Device::of(rdma_device_to_ibdev(files));
}

long show_type(device* files, device_attribute*, char* text)
{
    return sysfs_emit(text, "MT%u\n", owner_of_files(files).limits.vendor_part_id);
}

long show_revision(device* files, device_attribute*, char* text)
{
    return sysfs_emit(text, "%x\n", owner_of_files(files).limits.hw_ver);
}

long show_board(device* files, device_attribute*, char* text)
{
    const auto& words = owner_of_files(files).card.adapter.board_id;
    char name[sizeof words + 1] = {};
    for (size_t i = 0; i < sizeof words; ++i)
        name[i] = static_cast<char>(words[i / 4] >> i % 4 * 8);
    return sysfs_emit(text, "%s\n", name);
}

constinit device_attribute identity[] = {
    {.attr = {.name = "hca_type", .mode = 0444}, .show = show_type},
    {.attr = {.name = "hw_rev", .mode = 0444}, .show = show_revision},
    {.attr = {.name = "board_id", .mode = 0444}, .show = show_board},
};
constinit attribute* identity_files[] = {&identity[0].attr, &identity[1].attr, &identity[2].attr,
                                         nullptr};
constexpr attribute_group identity_group{.attrs = identity_files};

#define COUNTER(name, field)                                                                       \
    std::pair<const char*, size_t>(name, __builtin_offsetof(prm::Diagnostics, field))

/// They have the names that scripts know from Linux's driver.
constexpr std::array counters{
    COUNTER("rq_num_lle", local_length.responder),
    COUNTER("sq_num_lle", local_length.requester),
    COUNTER("rq_num_lqpoe", local_operation.responder),
    COUNTER("sq_num_lqpoe", local_operation.requester),
    COUNTER("rq_num_lpe", local_protection.responder),
    COUNTER("sq_num_lpe", local_protection.requester),
    COUNTER("rq_num_wrfe", flushed.responder),
    COUNTER("sq_num_wrfe", flushed.requester),
    COUNTER("sq_num_mwbe", window_bind),
    COUNTER("sq_num_bre", bad_response),
    COUNTER("sq_num_rire", invalid_requests_sent),
    COUNTER("rq_num_rire", invalid_requests_received),
    COUNTER("sq_num_rae", access_errors_sent),
    COUNTER("rq_num_rae", access_errors_received),
    COUNTER("sq_num_roe", remote_operation),
    COUNTER("sq_num_tree", retries_exceeded),
    COUNTER("sq_num_rree", rnr_retries_exceeded),
    COUNTER("rq_num_rnr", receiver_not_ready.responder),
    COUNTER("sq_num_rnr", receiver_not_ready.requester),
    COUNTER("rq_num_oos", out_of_sequence.responder),
    COUNTER("sq_num_oos", out_of_sequence.requester),
    COUNTER("rq_num_udsdprd", datagrams_dropped),
    COUNTER("num_cqovf", cq_overruns),
};

constexpr auto counter_names = [] {
    std::array<rdma_stat_desc, counters.size()> names{};
    for (size_t i = 0; i < counters.size(); ++i)
        names[i].name = counters[i].first;
    return names;
}();

Result<> read_counters(Card& card, u64* values)
{
    std::array<Be32, sizeof(prm::Diagnostics) / sizeof(Be32)> words;
    TRY(card.commands.run({.opcode = prm::Command::query_diagnostics,
                           .variant = prm::modifier::transport_diagnostics,
                           .output = room_in(words)}));
    for (const auto& [name, offset] : counters)
        *values++ = words[offset / sizeof(Be32)];
    return {};
}

} // namespace

void provide_sysfs(ib_device_ops& operations)
{
    operations.device_group = &identity_group;
    operations.get_dev_fw_str = [](ib_device* core, char* text) {
        const prm::FirmwareInfo& firmware = Device::of(core).card.firmware;
        snprintf(text, IB_FW_VERSION_NAME_MAX, "%u.%u.%u", u32{firmware.major}, u32{firmware.minor},
                 u32{firmware.subminor});
    };
    operations.alloc_hw_device_stats = [](ib_device*) {
        return rdma_alloc_hw_stats_struct(counter_names.data(), counter_names.size(),
                                          RDMA_HW_STATS_DEFAULT_LIFESPAN);
    };
    operations.get_hw_stats = [](ib_device* core, rdma_hw_stats* stats, u32, int) {
        const Result<> read = read_counters(Device::of(core).card, stats->value);
        return read ? stats->num_counters : read.status();
    };
}

} // namespace cmxx::hermon::verbs
