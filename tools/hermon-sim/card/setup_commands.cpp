// SPDX-License-Identifier: GPL-2.0
/// The commands that concern the card as a whole, and its ports.
#include "card/firmware.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

using prm::Command;

/// MAP_ICM clears what it maps, which must not take for ever.
constexpr u64 most_lent_at_once = 1ULL << 30;

/// Calls `take(ICM address, loan)` for each entry of the mailbox. Returns the pages in all.
u64 for_each_loan(const Call& call, const auto& take)
{
    const auto list =
        call.input<std::array<prm::PageMapping, prm::mailbox_size / sizeof(prm::PageMapping)>>();
    insist(call.index() && call.index() <= list.size(), Violation::format,
           "a mailbox cannot hold {} mappings", call.index());
    u64 total = 0;
    for (const prm::PageMapping& mapping : std::span(list).first(call.index())) {
        const Loan loan(call.firmware.board, mapping);
        total += loan.size;
        insist(total <= most_lent_at_once, Violation::overrun, "{} bytes in one command", total);
        take(mapping.icm_address, loan);
    }
    return total / prm::page_size;
}

/// The model needs no memory for the firmware or for page tables; it only counts it.
u64 count_loans(const Call& call)
{
    return for_each_loan(call, [](u64, const Loan&) {});
}

Port& port_of(const Call& call, u32 number)
{
    Adapter& adapter = call.firmware.board.adapter;
    insist(adapter.has_port(number), Verdict{Violation::bounds, prm::Status::bad_parameter},
           "there is no port {}", number);
    return adapter.port(number);
}

Port& port_of(const Call& call)
{
    return port_of(call, call.index());
}

void run_firmware(Call& call)
{
    Firmware& firmware = call.firmware;
    insist(firmware.area_pages >= limits::firmware_pages, Violation::order,
           "MAP_FA has mapped {} of {} pages", firmware.area_pages, limits::firmware_pages);
    firmware.phase = Phase::running;
}

void unmap_firmware_area(Call& call)
{
    call.firmware.area_pages = 0;
    call.firmware.phase = Phase::stopped;
}

void modify_static_config(Call& call)
{
    if (call.variant() == prm::modifier::static_config_read) {
        const u64 guid = port_of(call, call.index_as<prm::StaticConfigModifier>().port).guid();
        prm::StaticConfig config{};
        config.port_guid_high = guid >> 32;
        config.port_guid_low = guid;
        call.output(config);
        return;
    }
    insist(call.variant() == prm::modifier::static_config_write, Violation::format,
           "variant {} is not modelled", call.variant());
    const auto config = call.input<prm::StaticConfig>();
    insist(!config.set_page_size || !config.log_page_size, Violation::format,
           "this card has 4 KiB doorbell pages");
}

void set_icm_size(Call& call)
{
    const u64 size = call.command.input;
    insist(size && size <= limits::icm_size, Verdict{Violation::bounds, prm::Status::exceeds_limit},
           "{:#x} bytes of ICM", size);
    // A page table for all of it.
    const u64 table_size = size / prm::page_size * sizeof(u64);
    call.firmware.auxiliary_pages_missing = table_size / prm::page_size + 1;
    call.firmware.phase = Phase::icm_sized;
    call.result = call.firmware.auxiliary_pages_missing;
}

void map_icm_auxiliary(Call& call)
{
    u64& missing = call.firmware.auxiliary_pages_missing;
    missing -= min(missing, count_loans(call));
    if (!missing)
        call.firmware.phase = Phase::icm_ready;
}

void unmap_icm_auxiliary(Call& call)
{
    insist(call.firmware.icm.empty(), Violation::order, "ICM is still mapped");
    call.firmware.phase = Phase::running;
}

void map_icm(Call& call)
{
    for_each_loan(call,
                  [&](u64 address, const Loan& loan) { call.firmware.icm.map(address, loan); });
}

void unmap_icm(Call& call)
{
    call.firmware.icm.unmap(call.command.input, u64{call.index()} * prm::page_size);
}

void init_hca(Call& call)
{
    Firmware& firmware = call.firmware;
    firmware.hca =
        std::make_unique<Hca>(firmware.board, firmware.icm, call.input<prm::HcaParameters>());
    firmware.phase = Phase::open;
}

void query_diagnostics(Call& call)
{
    insist(call.variant() == prm::modifier::transport_diagnostics, Violation::format,
           "report {} is not modelled", call.variant());
    call.output(call.hca().diagnostics);
}

void query_port(Call& call)
{
    call.output(limits::port_capabilities(port_of(call).state() != PortState::down));
}

void set_port(Call& call)
{
    Port& port = port_of(call);
    insist(call.variant() == prm::modifier::port_infiniband, Violation::format,
           "the ports are InfiniBand only");
    const auto settings = call.input<prm::PortSettings>();
    if (settings.reset_q_key_violations)
        port.counters.qkey_violations = 0;
    port.set_capabilities(settings.capability_mask);
}

void set_node(Call& call)
{
    const auto text = call.input<prm::NodeDescription>();
    call.firmware.board.adapter.description.assign(text.begin(), std::ranges::find(text, 0));
}

void process_mad(Call& call)
{
    Port& port = port_of(call, call.index_as<prm::MadModifier>().port);
    auto mad = call.input<wire::Mad>();
    const bool check_m_key = !(call.variant() & prm::modifier::mad_ignore_m_key);
    insist(port.process_mad(mad, check_m_key), Verdict{Violation::format, prm::Status::bad_mad},
           "no agent answers class {:#x}, method {:#x}, attribute {:#x}",
           mad.header.management_class, mad.header.method, mad.header.attribute_id);
    call.output(mad);
}

using enum Phase;

constexpr CommandHandler handlers[] = {
    {Command::nop, [](Call&) {}, stopped},
    {Command::query_firmware, [](Call& call) { call.output(limits::firmware_info()); }, stopped},
    {Command::map_firmware_area, [](Call& call) { call.firmware.area_pages += count_loans(call); },
     stopped, stopped},
    {Command::run_firmware, run_firmware, stopped, stopped},
    {Command::unmap_firmware_area, unmap_firmware_area, stopped, icm_sized},
    {Command::modify_static_config, modify_static_config, running},
    {Command::query_capabilities, [](Call& call) { call.output(limits::capabilities()); }, running},
    {Command::query_adapter, [](Call& call) { call.output(limits::adapter_info()); }, running},
    {Command::query_port, query_port, running},
    {Command::set_icm_size, set_icm_size, running, icm_sized},
    {Command::map_icm_auxiliary, map_icm_auxiliary, icm_sized, icm_ready},
    {Command::unmap_icm_auxiliary, unmap_icm_auxiliary, icm_sized, icm_ready},
    {Command::map_icm, map_icm, icm_ready},
    {Command::unmap_icm, unmap_icm, icm_ready},
    {Command::init_hca, init_hca, icm_ready, icm_ready},
    {Command::query_hca, [](Call& call) { call.output(call.hca().parameters); }},
    {Command::close_hca, [](Call& call) { call.firmware.close_hca(); }},
    {Command::query_diagnostics, query_diagnostics},
    {Command::set_port, set_port},
    {Command::init_port, [](Call& call) { port_of(call).set_enabled(true); }},
    {Command::close_port, [](Call& call) { port_of(call).set_enabled(false); }},
    {Command::set_node, set_node},
    {Command::process_mad, process_mad},
};

} // namespace

std::span<const CommandHandler> setup_commands()
{
    return handlers;
}

} // namespace cmxx::sim
