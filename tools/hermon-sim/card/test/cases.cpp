// SPDX-License-Identifier: GPL-2.0
#include "card/test/cases.hpp"

#include <algorithm>

namespace cmxx::sim::test {
namespace {

using namespace std::chrono_literals;
using prm::Command;
using prm::SendOpcode;
using prm::Status;

void expect_success(Driver& driver, unsigned completions)
{
    while (completions--)
        expect(driver.wait().special != prm::SpecialCompletion::error);
}

/// Exactly one refusal since the last call, and of that kind.
class Refusals {
public:
    explicit Refusals(Machine& machine) : machine_(machine) {}

    bool one(std::string_view kind)
    {
        return machine_.count("violations") == ++seen_ &&
               machine_.last_line.starts_with(fmt::format("card: refused ({}): ", kind));
    }

private:
    Machine& machine_;
    u64 seen_ = 0;
};

void refuses_wrong_bring_up(Machine& machine, Refusals& refusals)
{
    expect(machine.command(Command::query_capabilities) == Status::bad_system_state);
    expect(refusals.one("order"));
    expect(machine.command(Command::run_firmware) == Status::bad_system_state);
    expect(refusals.one("order"));
    expect(machine.command(Command{0x7ff}) == Status::bad_opcode);
    expect(refusals.one("format"));
    machine.toggle = !machine.toggle;
    expect(!machine.command(Command::nop));
    expect(refusals.one("order"));
    machine.write(prm::control_bar, prm::control::command, u32{0});
    expect(refusals.one("ownership"));
    machine.reset_card();
}

} // namespace

void survives_loss(Machine& machine)
{
    Driver driver(machine);
    auto [near, far] = driver.connect(prm::Service::rc);
    machine.card.delay_completions(machine.random() % 2 * 1ms);
    for (u8 port = 1; port <= 2; ++port)
        machine.adapter.port(port).tap = [&](const Packet&) {
            return machine.random() % 50 ? std::optional(Duration{}) : std::nullopt;
        };

    // The data is written, read back and sent on, each time to the next part of the region.
    constexpr u64 part = Driver::region_size / 8;
    constexpr u64 counter = 4 * part;
    u8* const data = &machine.ram[driver.region];
    u64 added = 0;
    for (unsigned round = 0; round < 20; ++round) {
        const u32 length = 1 + machine.random() % (part >> round % 10);
        std::generate_n(data, length, std::ref(machine.random));
        driver.post(near, SendOpcode::write, 0, length, part);
        driver.post(near, SendOpcode::read, 2 * part, length, part);
        for (u64 i = 1; i <= 10; ++i)
            driver.post(near, SendOpcode::fetch_and_add, counter + 8 * i, 8, counter);
        expect_success(driver, 12);
        for (u64 i = 1; i <= 10; ++i)
            expect(machine.at<u64>(driver.region + counter + 8 * i) == added++);

        driver.post(near, SendOpcode::send, 2 * part, length);
        machine.run_until([] { return false; }, 5ms);
        driver.post_receive(far, Driver::segment(3 * part, length));
        expect_success(driver, 2);
        expect(std::equal(data, data + length, data + 3 * part));
    }
    expect(machine.at<u64>(driver.region + counter) == added && !driver.poll());
    expect(machine.count("retransmissions") > 0);
    for (u8 port = 1; port <= 2; ++port)
        machine.adapter.port(port).tap = nullptr;
}

void refuses_driver_faults(Machine& machine)
{
    Refusals refusals(machine);
    refuses_wrong_bring_up(machine, refusals);
    Driver driver(machine);
    auto [near, far] = driver.connect(prm::Service::rc);

    const prm::CqContext cq = driver.cq_context();
    expect(machine.command_with(Command::enable_cq, Driver::cqn, cq) == Status::bad_resource_state);
    expect(refusals.one("ownership"));
    expect(machine.command_with(Command::enable_cq, 0, cq) == Status::bad_resource);
    expect(refusals.one("ownership"));
    expect(machine.command_with(Command::enable_cq, 1 << 20, cq) == Status::bad_index);
    expect(refusals.one("bounds"));
    expect(machine.command(Command::disable_cq, Driver::cqn) == Status::resource_busy);
    expect(refusals.one("order"));
    expect(machine.command_with(Command::qp_init_to_rtr, near.number, prm::QpMailbox{}) ==
           Status::bad_qp_state);
    expect(refusals.one("state"));
    expect(machine.command(Command::unmap_firmware_area) == Status::bad_system_state);
    expect(refusals.one("order"));

    driver.ring(near);
    expect(refusals.one("ownership"));
    driver.ring(near, Driver::uar + 1);
    expect(refusals.one("ownership") && machine.last_line.ends_with("UAR 0x80"));

    // A CQ that is never polled overruns, and takes its QP with it.
    for (unsigned i = 0; i <= 1U << cq.log_entries; ++i)
        driver.post(near, SendOpcode::write, 0, 8, 8);
    expect(refusals.one("overrun"));
    for (const auto type : {prm::EventType::cq_error, prm::EventType::qp_catastrophic}) {
        const std::optional<prm::Eqe> event = driver.next_event();
        expect(event && event->type == type);
    }

    // The QPs' contexts are at the start of ICM.
    expect(machine.command(Command::unmap_icm, 16, 0) == Status::ok);
    expect(machine.command(Command::query_qp, far.number) == Status::icm_error);
    expect(refusals.one("mapping"));
    expect(machine.command(Command::close_hca) == Status::ok);
    expect(machine.command(Command::unmap_icm_auxiliary) == Status::bad_system_state);
    expect(refusals.one("order"));
}

void applies_faults(Machine& machine)
{
    const u16 nop = Card::command_opcode("NOP").value_or(0);
    machine.card.fail_command(nop, number(Status::internal_error), 1, 1);
    for (const Status status : {Status::ok, Status::internal_error, Status::ok})
        expect(machine.command(Command::nop) == status);
    machine.card.ignore_command(nop, 0, 1);
    expect(!machine.command(Command::nop));
    machine.reset_card();

    expect(machine.command(Command::query_firmware) == Status::ok);
    const u64 buffer = machine.at<prm::FirmwareInfo>(Machine::output_mailbox).error_buffer_offset;
    const auto has_failed = [&] { return machine.card.read_bar(prm::control_bar, buffer, 4) != 0; };
    const Driver driver(machine);
    expect(!has_failed());
    machine.card.raise_catastrophic_error();
    expect(has_failed() && !machine.command(Command::nop));
    expect(machine.adapter.port(1).state() == PortState::down);
    machine.reset_card();
    expect(!has_failed() && machine.command(Command::nop) == Status::ok);
    expect(machine.count("commands.NOP") == 5);
}

} // namespace cmxx::sim::test
