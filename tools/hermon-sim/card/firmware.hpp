// SPDX-License-Identifier: GPL-2.0
/// The commands, and the order in which they bring the card up.
#pragma once

#include "card/hca.hpp"

namespace cmxx::sim {

/// Each phase needs what the one before it set up.
enum class Phase : u8 { stopped, running, icm_sized, icm_ready, open };

struct Firmware : Pinned {
    explicit Firmware(Board& board) : board(board), icm(board) {}

    void close_hca();

    Board& board;
    Phase phase = Phase::stopped;
    u64 area_pages = 0;
    u64 auxiliary_pages_missing = 0;
    Icm icm;
    /// There in the phase `open`.
    std::unique_ptr<Hca> hca;
};

/// A command while it runs.
struct Call {
    template <class T> T input() const { return firmware.board.load<T>(mailbox(command.input)); }
    void input(std::span<u8> to) const { firmware.board.read(mailbox(command.input), to); }
    void output(const auto& value) const { firmware.board.store(mailbox(command.output), value); }
    void output_bytes(Bytes from) const { firmware.board.write(mailbox(command.output), from); }

    u32 index() const { return command.input_modifier; }
    template <class T> T index_as() const { return std::bit_cast<T>(command.input_modifier); }
    u8 variant() const { return command.control.opcode_modifier; }
    Hca& hca() const { return *firmware.hca; }

    static u64 mailbox(u64 address);

    Firmware& firmware;
    const prm::CommandRegister& command;
    /// For the commands whose output is a value, not a mailbox.
    std::optional<u64> result{};
};

struct CommandHandler {
    prm::Command opcode;
    void (*run)(Call&);
    Phase earliest = Phase::open;
    Phase latest = Phase::open;
};

std::span<const CommandHandler> setup_commands();
std::span<const CommandHandler> resource_commands();

/// Null if there is no such command.
const CommandHandler* find_command(prm::Command opcode);

/// Refuses a command that the present phase does not allow.
void execute(const CommandHandler& handler, Call& call);

} // namespace cmxx::sim
