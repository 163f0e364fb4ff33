// SPDX-License-Identifier: GPL-2.0
#include "hw/core/commands.hpp"

#include "hw/core/poll_until.hpp"
#include "hw/core/statuses.hpp"
#include "hw/prm/command_names.hpp"

namespace cmxx::hermon {
namespace {

using prm::CommandRegister;
using prm::Status;

/// As long as Linux's driver allows any command.
constexpr unsigned command_seconds = 60;

constexpr size_t output_mailbox = prm::mailbox_size;

using Words = std::array<u32, sizeof(CommandRegister) / sizeof(u32)>;
constexpr size_t output_word = __builtin_offsetof(CommandRegister, output) / sizeof(u32);
constexpr size_t control_word = __builtin_offsetof(CommandRegister, control) / sizeof(u32);

constexpr size_t offset_of(size_t word)
{
    return prm::control::command + word * sizeof(u32);
}

} // namespace

Result<> Commands::open()
{
    for (Slot& slot : slots_)
        TRY(slot.mailboxes.open(chip_.device(), size_t{2} * prm::mailbox_size));
    use_polling();
    return {};
}

void Commands::use_events(unsigned most_at_once)
{
    by_event_ = true;
    set_slots(min(most_at_once, slot_count));
}

void Commands::use_polling()
{
    by_event_ = false;
    set_slots(1);
}

void Commands::set_slots(unsigned count)
{
    sema_init(&vacancies_, static_cast<int>(count));
    const auto vacant = vacant_.lock();
    for (unsigned index = 0; index < slot_count; ++index) {
        slots_[index].hook.unlink();
        if (index < count)
            vacant->push_back(slots_[index]);
    }
}

Result<> Commands::run(const Request& request)
{
    const Status status = TRY(execute(request));
    if (status == Status::ok) [[likely]]
        return {};
    const Meaning meaning = meaning_of(status);
    chip_.warn("%s (modifier %#x) failed: %s (status %#x)", name_of(request.opcode),
               request.modifier, meaning.text, number(status));
    return Error{meaning.error};
}

bool Commands::take_back(const Request& request)
{
    Result<Status> status = execute(request);
    if (!status || *status == Status::ok) [[likely]]
        return true;
    if (request.opcode == prm::Command::disable_mpt && *status == Status::region_has_windows)
        return false;
    chip_.complain("%s (modifier %#x) failed: %s (status %#x)", name_of(request.opcode),
                   request.modifier, meaning_of(*status).text, number(*status));
    give_up("the card does not let go of its memory");
    return true;
}

void Commands::give_up(const char* reason)
{
    chip_.halt(reason);
    for (Slot& slot : slots_) {
        if (slot.awaited.exchange(false))
            slot.done.signal();
    }
}

void Commands::on_done(const prm::Eqe::CommandDone& event)
{
    const u32 token = event.token;
    if (token >= slot_count || !slots_[token].awaited.exchange(false)) [[unlikely]] {
        chip_.warn("an answer with token %#x fits no command", token);
        return;
    }
    Slot& slot = slots_[token];
    slot.status = event.status;
    slot.result = event.output;
    slot.done.signal();
}

Result<Status> Commands::execute(const Request& request)
{
    TRY(require(max(request.input.size(), request.output.size()) <= prm::mailbox_size, EINVAL));
    down(&vacancies_);
    Slot& slot = *vacant_.lock()->pop_front();
    const Undo vacate([&] {
        vacant_.lock()->push_front(slot);
        up(&vacancies_);
    });

    CommandRegister command = compose(slot, request);
    TRY(by_event_ ? run_by_event(slot, command) : run_by_polling(slot, command));
    if (request.result)
        *request.result = slot.result;
    if (!request.output.empty())
        __builtin_memcpy(request.output.data(), slot.mailboxes.at(output_mailbox),
                         request.output.size());
    return slot.status;
}

CommandRegister Commands::compose(Slot& slot, const Request& request) const
{
    CommandRegister command{};
    command.input = request.value;
    if (const size_t size = request.input.size()) {
        u8* mailbox = slot.mailboxes.at(0);
        __builtin_memcpy(mailbox, request.input.data(), size);
        if (const size_t before = std::exchange(slot.input_size, size); before > size)
            __builtin_memset(mailbox + size, 0, before - size);
        command.input = slot.mailboxes.bus_address(0);
    }
    if (!request.output.empty()) {
        __builtin_memset(slot.mailboxes.at(output_mailbox), 0, request.output.size());
        command.output = slot.mailboxes.bus_address(output_mailbox);
    }
    command.input_modifier = request.modifier;
    command.token = &slot - slots_.data();
    command.control.go = 1;
    command.control.by_event = by_event_;
    command.control.opcode_modifier = request.variant;
    command.control.opcode = request.opcode;
    return command;
}

/// The control word is the last, and starts the command.
Result<> Commands::post(LastCommand& last, CommandRegister& command)
{
    TRY(await_register(last));
    last.toggle = !last.toggle;
    last.opcode = command.control.opcode;
    command.control.toggle = last.toggle;

    const auto words = std::bit_cast<Words>(command);
    for (size_t word = 0; word < words.size(); ++word)
        chip_.registers().write(offset_of(word), words[word]);
    return {};
}

/// Waits until the firmware has done with the register, and gives the status that it left there.
Result<Status> Commands::await_register(const LastCommand& last)
{
    constexpr u32 nobody_answers = ~0U;
    u32 word = 0;
    const auto control = [&] { return std::bit_cast<CommandRegister::Control>(word); };
    const bool in_time = poll_until(command_seconds, [&] {
        if (chip_.halted())
            return true;
        word = chip_.registers().read<u32>(offset_of(control_word));
        // Until the toggle matches, the read may have overtaken the last command's write.
        return word == nobody_answers || (!control().go && control().toggle == last.toggle);
    });
    if (!in_time)
        return time_out(last.opcode);
    if (word == nobody_answers)
        give_up("the card is gone from the bus");
    TRY(require(!chip_.halted(), EIO));
    return Status{control().status};
}

Result<> Commands::run_by_polling(Slot& slot, CommandRegister& command)
{
    const auto last = last_command_.lock();
    TRY(post(*last, command));
    slot.status = TRY(await_register(*last));
    slot.result = std::bit_cast<Be64>(std::array{
        chip_.registers().read<u32>(offset_of(output_word)),
        chip_.registers().read<u32>(offset_of(output_word + 1)),
    });
    return {};
}

Result<> Commands::run_by_event(Slot& slot, CommandRegister& command)
{
    // Either give_up() sees this, or post() sees that the card is halted.
    slot.awaited.exchange(true);
    TRY(post(*last_command_.lock(), command));
    if (!slot.done.wait_for(command_seconds))
        return time_out(command.control.opcode);
    return require(!chip_.halted(), EIO);
}

Error Commands::time_out(prm::Command opcode)
{
    chip_.complain("%s got no answer in %u s", name_of(opcode), command_seconds);
    give_up("the firmware hangs");
    return Error{EIO};
}

} // namespace cmxx::hermon
