// SPDX-License-Identifier: GPL-2.0
#include "card/card.hpp"

#include "card/command_interface.hpp"
#include "card/doorbells.hpp"
#include "hw/prm/command_names.hpp"

namespace cmxx::sim {
namespace {

namespace control = prm::control;

constexpr unsigned word_size = 4;

/// The first word of the error buffer after a catastrophic error.
constexpr u32 catastrophe_code = 0x01000000;

/// Converts between a value on the bus and the same bytes as they lie in memory.
Be32 in_memory(u32 bus_value)
{
    Be32 word{};
    word = std::byteswap(bus_value);
    return word;
}

u32 on_bus(u32 big_endian_value)
{
    return std::byteswap(big_endian_value);
}

bool is_command_register(u32 offset)
{
    return offset - control::command < sizeof(prm::CommandRegister);
}

} // namespace

/// All that a reset forgets.
struct ResetDomain {
    ResetDomain(Board& board, CommandFaults& faults) : firmware(board), commands(firmware, faults)
    {
    }

    Firmware firmware;
    CommandInterface commands;
    Doorbells doorbells;
    bool semaphore_taken = false;
    bool has_failed = false;
};

/// The registers, all of which are 32-bit words.
class Card::Chip {
public:
    Chip(Slot& slot, Adapter& adapter)
        : board(slot, adapter), state(std::make_unique<ResetDomain>(board, faults))
    {
    }

    Hca* hca() const { return state->firmware.hca.get(); }

    u32 read_control(u32 offset)
    {
        if (is_command_register(offset))
            return on_bus(state->commands.read(offset - control::command));
        if (Pci::is_msix(offset))
            return board.pci.read_msix(offset);
        if (offset == control::ownership)
            return on_bus(std::exchange(is_owned, true));
        if (offset == control::reset_semaphore)
            return on_bus(std::exchange(state->semaphore_taken, true));
        if (offset == limits::error_buffer && state->has_failed)
            return on_bus(catastrophe_code);
        return 0;
    }

    void write_control(u32 offset, u32 value)
    {
        if (is_command_register(offset))
            state->commands.write(offset - control::command, in_memory(value));
        else if (Pci::is_msix(offset))
            board.pci.write_msix(offset, value);
        else if (offset == control::ownership)
            is_owned = value;
        else if (offset == control::reset_semaphore)
            state->semaphore_taken = value;
        else if (offset == control::reset && in_memory(value) == control::reset_request)
            reset();
        else if (offset - limits::clear_interrupt >= sizeof(u64))
            refuse(Violation::bounds, "no register takes {:#x} here", in_memory(value));
    }

    void write_doorbell(u32 offset, u32 value)
    {
        if (state->has_failed)
            return;
        insist(hca(), Violation::order, "INIT_HCA has to come before any doorbell");
        state->doorbells.write(*hca(), offset, in_memory(value));
    }

    /// Ownership outlasts it, since a driver takes the card first and then resets it.
    void reset()
    {
        state = std::make_unique<ResetDomain>(board, faults);
        board.pci.reset();
        board.adapter.reset();
    }

    Board board;
    CommandFaults faults;
    std::unique_ptr<ResetDomain> state;
    bool is_owned = false;
};

Card::Card(Slot& slot, Adapter& adapter) : chip_(std::make_unique<Chip>(slot, adapter))
{
    for (u8 number = 1; number <= prm::max_ports; ++number) {
        Port& port = adapter.port(number);
        port.on_receive = [this, &port](const Packet& packet) {
            if (Hca* hca = chip_->hca())
                hca->receive(port, packet);
        };
        port.on_change = [this, &port](PortChange change) {
            if (Hca* hca = chip_->hca(); hca && change == PortChange::state)
                hca->on_port_state(port);
        };
        port.on_ready = [this] {
            if (Hca* hca = chip_->hca())
                hca->on_link_ready();
        };
    }
}

Card::~Card()
{
    for (u8 number = 1; number <= prm::max_ports; ++number) {
        Port& port = chip_->board.adapter.port(number);
        port.on_receive = nullptr;
        port.on_change = nullptr;
        port.on_ready = nullptr;
    }
}

u32 Card::read_config(u32 offset, unsigned size)
{
    return chip_->board.pci.read_config(offset, size);
}

void Card::write_config(u32 offset, unsigned size, u32 value)
{
    chip_->board.pci.write_config(offset, size, value);
}

u64 Card::bar_size(unsigned bar) const
{
    if (bar == prm::control_bar)
        return limits::control_bar_size;
    return bar == prm::doorbell_bar ? limits::doorbell_bar_size : 0;
}

u64 Card::read_bar(unsigned bar, u64 offset, unsigned size)
{
    if (bar != prm::control_bar)
        return 0;
    const u32 skipped = offset % word_size;
    u64 value = chip_->read_control(offset - skipped);
    if (skipped + size > word_size)
        value |= u64{chip_->read_control(offset - skipped + word_size)} << 32;
    value >>= 8 * skipped;
    return size < sizeof value ? value % (1ULL << 8 * size) : value;
}

void Card::write_bar(unsigned bar, u64 offset, unsigned size, u64 value)
{
    try {
        insist(offset % word_size == 0 && size % word_size == 0, Violation::format,
               "{} bytes are not whole words", size);
        for (unsigned done = 0; done < size; done += word_size, value >>= 32) {
            if (bar == prm::control_bar)
                chip_->write_control(offset + done, value);
            else
                chip_->write_doorbell(offset + done, value);
        }
    } catch (const Refusal& refusal) {
        chip_->board.report(fmt::format("write to BAR {} at {:#x}", bar, offset), refusal);
    }
}

void Card::reset()
{
    chip_->reset();
    chip_->is_owned = false;
}

void Card::delay_completions(Duration longest)
{
    chip_->board.longest_latency = longest;
}

void Card::fail_command(u16 opcode, u8 status, unsigned skip, unsigned count)
{
    chip_->faults[prm::Command{opcode}] = {prm::Status{status}, skip, count};
}

void Card::ignore_command(u16 opcode, unsigned skip, unsigned count)
{
    chip_->faults[prm::Command{opcode}] = {std::nullopt, skip, count};
}

void Card::raise_catastrophic_error()
{
    chip_->board.slot.log("injected: a catastrophic error");
    ResetDomain& state = *chip_->state;
    state.has_failed = true;
    if (Hca* hca = chip_->hca())
        hca->raise(queue_event(prm::EventType::card_catastrophic, 0));
    state.commands.halt();
    state.firmware.close_hca();
}

std::optional<u16> Card::command_opcode(std::string_view name)
{
    for (const auto& [opcode, known] : prm::command_names) {
        if (known == name)
            return number(opcode);
    }
    return {};
}

} // namespace cmxx::sim
