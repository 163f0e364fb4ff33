// SPDX-License-Identifier: GPL-2.0
#include "card/test/machine.hpp"

#include <algorithm>
#include <stdexcept>

namespace cmxx::sim::test {

using namespace std::chrono_literals;

void expect(bool condition, std::source_location where)
{
    if (!condition)
        throw std::runtime_error(
            fmt::format("{}:{} does not hold", where.file_name(), where.line()));
}

Machine::Machine(u64 seed, std::vector<u8> storage)
    : ram(std::move(storage)),
      log(scheduler, "card", [this](std::string_view line) { last_line = line; }), random(seed),
      slot{memory, [this](u64, u32) { counters.add("interrupts"); }, scheduler, log, counters,
           random},
      adapter(0x0002c90300000100, "test", scheduler),
      cable(scheduler, adapter.port(1), adapter.port(2)), card(slot, adapter)
{
    ram.assign(ram_size, 0);
    memory.set_regions({{0, ram}});
    reset_card();
}

u64 Machine::allocate(u64 size)
{
    size = std::bit_ceil(size);
    const u64 address = (next_free_ + size - 1) / size * size;
    next_free_ = address + size;
    expect(next_free_ <= ram_size);
    std::fill_n(&ram[address], size, u8{0});
    return address;
}

void Machine::reset_card()
{
    constexpr u32 pci_command = 4;
    constexpr u32 memory_and_bus_master = 6;
    card.reset();
    card.write_config(pci_command, 2, memory_and_bus_master);
    toggle = false;
    next_free_ = output_mailbox + prm::mailbox_size;
}

prm::CommandRegister Machine::command_register()
{
    std::array<u32, sizeof(prm::CommandRegister) / 4> words{};
    for (size_t i = 0; i < words.size(); ++i)
        words[i] = card.read_bar(prm::control_bar, prm::control::command + 4 * i, 4);
    return std::bit_cast<prm::CommandRegister>(words);
}

std::optional<prm::Status> Machine::command(prm::Command opcode, u32 index, u64 input, u8 variant)
{
    prm::CommandRegister request{};
    request.input = input;
    request.input_modifier = index;
    request.output = output_mailbox;
    request.control.opcode = opcode;
    request.control.opcode_modifier = variant;
    request.control.toggle = toggle = !toggle;
    request.control.go = 1;
    if (taps.command)
        taps.command(request);
    write(prm::control_bar, prm::control::command, request);
    if (!run_until([this] { return !command_register().control.go; }, 100ms))
        return {};
    return command_register().control.status;
}

bool Machine::run_until(const std::function<bool()>& done, Duration limit)
{
    const Duration end = scheduler.now() + limit;
    while (!done()) {
        const std::optional<Duration> next = scheduler.next_deadline();
        if (!next || *next > end)
            return false;
        scheduler.advance_to(max(*next, scheduler.now()));
        scheduler.run_due();
    }
    return true;
}

u64 Machine::count(std::string_view name) const
{
    const auto found = counters.values().find(name);
    return found == counters.values().end() ? 0 : found->second;
}

} // namespace cmxx::sim::test
