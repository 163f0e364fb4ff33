// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/list.hpp"
#include "hw/core/chip.hpp"
#include "hw/prm/event.hpp"
#include "kernel/dma.hpp"

namespace cmxx::hermon {

template <class Layout> Bytes bytes_of(const Layout& layout)
{
    return {reinterpret_cast<const u8*>(&layout), sizeof layout};
}

template <class Layout> std::span<u8> room_in(Layout& layout)
{
    return {reinterpret_cast<u8*>(&layout), sizeof layout};
}

/// prm::Command says what each opcode takes and gives.
struct Request {
    prm::Command opcode;
    u32 modifier = 0;
    u8 variant = 0;         ///< from prm::modifier
    u64 value = 0;          ///< the input, if that is no mailbox
    Bytes input{};          ///< copied to a mailbox, and followed there by zeros
    std::span<u8> output{}; ///< copied from a mailbox
    u64* result = nullptr;  ///< the output, if that is no mailbox
};

/// Takes an MPT, EQ, CQ or SRQ from the card, without reading its context back.
inline Request disabling(prm::Command opcode, u32 number)
{
    return {.opcode = opcode, .modifier = number, .variant = prm::modifier::disable_without_output};
}

/// The firmware's command interface. Commands sleep, but never allocate.
class Commands : Pinned {
public:
    explicit Commands(Chip& chip) : chip_(chip) {}

    /// Commands are polled for, one at a time, until use_events().
    Result<> open();

    /// A refusal is logged by name. No answer in time halts the card; that gives EIO, then and
    /// from then on.
    Result<> run(const Request& request);

    /// For a command that ends the card's use of some memory, which is free afterwards whatever
    /// happened: a card that refuses is halted. False only for a region with windows bound to it.
    bool take_back(const Request& request);

    /// Halts the card, and ends the commands that are waiting.
    void give_up(const char* reason);

    /// No command may be under way during these two.
    void use_events(unsigned most_at_once);
    void use_polling();

    /// From the interrupt handler.
    void on_done(const prm::Eqe::CommandDone& event);

private:
    static constexpr unsigned slot_count = 8;

    /// What one command needs while it is under way. Its token is its index.
    struct Slot : Pinned {
        ListHook hook;
        DmaBuffer mailboxes; ///< input, then output
        size_t input_size = 0;
        Completion done;
        Atomic<bool> awaited;
        prm::Status status = prm::Status::ok;
        u64 result = 0;
    };

    /// The last command that was written to the register.
    struct LastCommand {
        bool toggle = false;
        prm::Command opcode{};
    };

    Result<prm::Status> execute(const Request& request);
    prm::CommandRegister compose(Slot& slot, const Request& request) const;
    Result<> post(LastCommand& last, prm::CommandRegister& command);
    Result<prm::Status> await_register(const LastCommand& last);
    Result<> run_by_polling(Slot& slot, prm::CommandRegister& command);
    Result<> run_by_event(Slot& slot, prm::CommandRegister& command);
    Error time_out(prm::Command opcode);
    void set_slots(unsigned count);

    Chip& chip_;
    bool by_event_ = false;
    std::array<Slot, slot_count> slots_;
    semaphore vacancies_{};
    /// Last in, first out, so that one command after another finds its mailbox in the cache.
    Guarded<List<Slot, &Slot::hook>, TaskSpinLock> vacant_{lock_class<"hermon.slots">};
    Guarded<LastCommand, Mutex> last_command_{lock_class<"hermon.command">};
};

} // namespace cmxx::hermon
