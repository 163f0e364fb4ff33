// SPDX-License-Identifier: GPL-2.0
/// The command register: takes commands, has the firmware run them, and reports how they ended.
#pragma once

#include "card/firmware.hpp"

#include <list>

namespace cmxx::sim {

struct CommandFault {
    /// Nothing means no answer at all.
    std::optional<prm::Status> status;
    /// Occurrences to let pass, and then to hit.
    unsigned skip;
    unsigned count;
};

using CommandFaults = std::map<prm::Command, CommandFault>;

class CommandInterface : Pinned {
public:
    CommandInterface(Firmware& firmware, CommandFaults& faults);

    /// Words of prm::CommandRegister, as they lie in memory.
    Be32 read(u32 offset) const;
    void write(u32 offset, Be32 word);
    /// Answers nothing from now on.
    void halt();

private:
    void accept();
    void run_oldest();
    /// Nothing if the command is to stay unanswered.
    std::optional<prm::Status> run(Call& call);
    const CommandFault* due_fault(prm::Command opcode);
    void answer(const Call& call, prm::Status status);

    Firmware& firmware_;
    CommandFaults& faults_;
    prm::CommandRegister register_{};
    bool last_toggle_ = false;
    bool halted_ = false;
    std::list<prm::CommandRegister> accepted_;
    Timer run_;
};

} // namespace cmxx::sim
