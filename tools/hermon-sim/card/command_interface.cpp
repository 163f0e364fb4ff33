// SPDX-License-Identifier: GPL-2.0
#include "card/command_interface.hpp"

#include "hw/prm/command_names.hpp"

#include <cstring>

namespace cmxx::sim {

using prm::Status;

CommandInterface::CommandInterface(Firmware& firmware, CommandFaults& faults)
    : firmware_(firmware), faults_(faults),
      run_(firmware.board.slot.scheduler, [this] { run_oldest(); })
{
}

Be32 CommandInterface::read(u32 offset) const
{
    return std::bit_cast<std::array<Be32, sizeof register_ / 4>>(register_).at(offset / 4);
}

void CommandInterface::write(u32 offset, Be32 word)
{
    insist(!register_.control.go, Violation::ownership, "the command register is still busy");
    std::memcpy(reinterpret_cast<u8*>(&register_) + offset, &word, sizeof word);
    if (register_.control.go && !halted_)
        accept();
}

void CommandInterface::halt()
{
    halted_ = true;
    accepted_.clear();
    run_.cancel();
}

/// A command that is not taken leaves the register busy, as the driver's time-out will show.
void CommandInterface::accept()
{
    insist(register_.control.toggle != last_toggle_, Violation::order,
           "command {:#x} repeats the toggle bit", prm::Command{register_.control.opcode});
    insist(accepted_.size() < limits::commands_at_once, Violation::overrun,
           "more than {} commands are outstanding", limits::commands_at_once);
    last_toggle_ = !last_toggle_;
    accepted_.push_back(register_);
    if (register_.control.by_event)
        register_.control.go = 0;
    if (!run_.pending())
        run_.start(firmware_.board.latency());
}

void CommandInterface::run_oldest()
{
    const prm::CommandRegister command = accepted_.front();
    accepted_.pop_front();
    if (!accepted_.empty())
        run_.start(firmware_.board.latency());

    Call call{firmware_, command};
    if (const std::optional<Status> status = run(call))
        answer(call, *status);
}

const CommandFault* CommandInterface::due_fault(prm::Command opcode)
{
    const auto found = faults_.find(opcode);
    if (found == faults_.end() || !found->second.count)
        return nullptr;
    CommandFault& fault = found->second;
    if (fault.skip) {
        --fault.skip;
        return nullptr;
    }
    --fault.count;
    return &fault;
}

std::optional<Status> CommandInterface::run(Call& call)
{
    Slot& slot = firmware_.board.slot;
    const prm::Command opcode = call.command.control.opcode;
    const CommandHandler* handler = find_command(opcode);
    const std::string_view name = prm::name_of(opcode);
    slot.counters.add("commands");
    slot.counters.add(fmt::format("commands.{}", name));

    if (const CommandFault* fault = due_fault(opcode)) {
        if (fault->status)
            slot.log("injected: {} fails with status {:#x}", name, number(*fault->status));
        else
            slot.log("injected: {} is not answered", name);
        return fault->status;
    }

    try {
        if (!handler)
            refuse({Violation::format, Status::bad_opcode}, "there is no command {:#x}", opcode);
        execute(*handler, call);
        return Status::ok;
    } catch (const Refusal& refusal) {
        firmware_.board.report(name, refusal);
        return refusal.status;
    }
}

void CommandInterface::answer(const Call& call, Status status)
{
    if (!call.command.control.by_event) {
        if (call.result)
            register_.output = *call.result;
        register_.control.status = status;
        register_.control.go = 0;
        return;
    }

    prm::Eqe event{};
    event.type = prm::EventType::command_done;
    event.command.token = call.command.token;
    event.command.status = status;
    event.command.output = call.result.value_or(0);
    if (!firmware_.hca || !firmware_.hca->raise(event))
        firmware_.board.report("command register",
                               refusal(Violation::order, "no EQ takes the event of command {:#x}",
                                       prm::Command{call.command.control.opcode}));
}

} // namespace cmxx::sim
