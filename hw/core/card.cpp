// SPDX-License-Identifier: GPL-2.0
#include "hw/core/card.hpp"

namespace cmxx::hermon {
namespace {

using prm::Command;
using prm::EventType;

/// An event can outlive its queue.
void deliver(const Directory& directory, const prm::Eqe& event)
{
    if (EventSink* sink = directory.find(event.queue.number))
        sink->on_event(event.type);
}

} // namespace

Result<> Card::open()
{
    TRY(chip.open());
    TRY(chip.explain("start the firmware", start_firmware()));
    TRY(chip.explain("use what the card offers", read_limits()));
    TRY(chip.explain("map the card's tables", map_tables()));
    TRY(chip.explain("initialise the card", start_hca()));
    TRY(chip.explain("set up the driver's resources", open_resources()));
    TRY(chip.explain("set up the event queues", events.open()));
    TRY(chip.explain("reserve QP0 and QP1",
                     special_qps.open({.opcode = Command::configure_special_qps,
                                       .modifier = profile.special_qps})));
    chip.inform("firmware %u.%u.%u, InfiniBand ports: %u", u32{firmware.major}, u32{firmware.minor},
                u32{firmware.subminor}, ports.count());
    return {};
}

Result<> Card::start_firmware()
{
    TRY(commands.open());
    TRY(commands.run({.opcode = Command::query_firmware, .output = room_in(firmware)}));
    if (firmware.command_revision != prm::command_revision) {
        chip.complain("the firmware has revision %u of the command interface, not %u",
                      u32{firmware.command_revision}, u32{prm::command_revision});
        return Error{ENODEV};
    }
    TRY(firmware_area.open(chip.device(), firmware.area_pages));
    TRY(commands.run({.opcode = Command::run_firmware}));
    TRY(watchdog.open(firmware));

    // The flash may ask for larger doorbell pages. Firmware that cannot override it refuses.
    prm::StaticConfig config{};
    config.set_page_size = 1;
    ignore(commands.run({.opcode = Command::modify_static_config, .input = bytes_of(config)}));
    return {};
}

Result<> Card::read_limits()
{
    TRY(commands.run({.opcode = Command::query_capabilities, .output = room_in(capabilities)}));
    TRY(require(capabilities.log_min_page_size <= prm::log_page_size, ENODEV));
    TRY(profile.plan(capabilities, totalram_pages()));
    TRY(require(u64{profile.uar_count} * prm::page_size <= chip.bar_size(prm::doorbell_bar),
                ENODEV));
    return ports.open(capabilities.ports);
}

Result<> Card::map_tables()
{
    u64 pages = 0;
    TRY(commands.run(
        {.opcode = Command::set_icm_size, .value = profile.icm_size, .result = &pages}));
    TRY(icm_page_tables.open(chip.device(), pages));
    TRY(eqs.open(profile.eqs));
    TRY(groups.open(profile.groups));
    TRY(mtts.open(profile.mtts));
    TRY(mpts.open(profile.mpts));
    TRY(cqs.open(profile.cqs));
    TRY(srqs.open(profile.srqs));
    return qps.open(profile.qps);
}

Result<> Card::start_hca()
{
    prm::HcaParameters parameters{};
    profile.describe(capabilities, parameters);
    TRY(hca.open({.opcode = Command::init_hca, .input = bytes_of(parameters)}));
    return commands.run({.opcode = Command::query_adapter, .output = room_in(adapter)});
}

Result<> Card::open_resources()
{
    TRY(pds.open(capabilities.reserved_pds, profile.pd_count));
    TRY(uars.open(profile.first_uar, profile.uar_count));
    TRY(kernel_uar.open(uars));
    TRY(doorbells.open(chip, prm::doorbell_bar, u64{kernel_uar.value()} * prm::page_size,
                       prm::page_size));
    TRY(doorbell_records.open(chip.device(), "hermon_doorbells"));
    TRY(qp_directory.open(profile.qps.entries()));
    TRY(cq_directory.open(profile.cqs.entries()));
    return srq_directory.open(profile.srqs.entries());
}

bool Card::has_blueflame() const
{
    return capabilities.blueflame &&
           u64{2} * profile.uar_count * prm::page_size <= chip.bar_size(prm::doorbell_bar);
}

void Card::set_listener(CardListener* listener)
{
    port_listener.store(listener);
    events.synchronize();
    watchdog.set_listener(listener);
}

void Card::dispatch(const prm::Eqe& event)
{
    switch (EventType{event.type}) {
    case EventType::completion:
    case EventType::cq_error:
        return deliver(cq_directory, event);
    case EventType::command_done:
        return commands.on_done(event.command);
    case EventType::path_migrated:
    case EventType::communication_established:
    case EventType::send_queue_drained:
    case EventType::qp_catastrophic:
    case EventType::path_migration_failed:
    case EventType::qp_invalid_request:
    case EventType::qp_access_violation:
    case EventType::last_wqe_reached:
        return deliver(qp_directory, event);
    case EventType::srq_catastrophic:
    case EventType::srq_limit_reached:
        return deliver(srq_directory, event);
    case EventType::port_change:
        return report_port(event.port.number, event.port_change == prm::PortChange::active);
    case EventType::card_catastrophic:
        return watchdog.condemn("catastrophic error");
    case EventType::eq_overrun:
        return watchdog.condemn("an event queue has overrun");
    }
    chip.warn("dropped an event of the unknown type %#x", number<EventType>(event.type));
}

void Card::report_port(unsigned port, bool active)
{
    if (port == 0 || port > ports.count())
        chip.warn("dropped an event for port %u, which is not in use", port);
    else if (CardListener* listener = port_listener.load())
        listener->on_port_change(port, active);
}

} // namespace cmxx::hermon
