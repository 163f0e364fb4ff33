// SPDX-License-Identifier: GPL-2.0
/// A card with its two ports cabled together, in a machine with no processor, in virtual time.
#pragma once

#include "card/card.hpp"
#include "hw/prm/registers.hpp"
#include "hw/prm/wqe.hpp"

#include <source_location>

namespace cmxx::sim::test {

/// Throws unless `condition` holds.
void expect(bool condition, std::source_location where = std::source_location::current());

class Machine : Pinned {
public:
    static constexpr u64 ram_size = 16 << 20;
    static constexpr u64 input_mailbox = 0x1000;
    static constexpr u64 output_mailbox = 0x2000;

    /// For whoever records what a test gives the card.
    struct Taps {
        std::function<void(const prm::CommandRegister&)> command;
        std::function<void(u32 qpn, const prm::ControlSegment&, Bytes segments)> send;
        std::function<void(u32 qpn, const prm::DataSegment&)> receive;
    };

    /// `storage` becomes the RAM, whatever its size and contents.
    explicit Machine(u64 seed, std::vector<u8> storage = {});

    template <class T> T& at(u64 address) { return *reinterpret_cast<T*>(&ram.at(address)); }
    /// Zeroed, and aligned to its size.
    u64 allocate(u64 size);

    void reset_card();
    /// Writes a layout to a BAR, a word at a time.
    void write(unsigned bar, u64 offset, const auto& layout)
    {
        for (const u32 word : std::bit_cast<std::array<u32, sizeof layout / 4>>(layout))
            card.write_bar(bar, std::exchange(offset, offset + 4), 4, word);
        scheduler.run_due();
    }

    /// Polled. Nothing if the card does not answer.
    std::optional<prm::Status> command(prm::Command opcode, u32 index = 0, u64 input = 0,
                                       u8 variant = 0);
    std::optional<prm::Status> command_with(prm::Command opcode, u32 index, const auto& mailbox)
    {
        expect(memory.store(input_mailbox, mailbox));
        return command(opcode, index, input_mailbox);
    }
    prm::CommandRegister command_register();

    /// Runs the timers until `done`, for at most `limit`.
    bool run_until(const std::function<bool()>& done, Duration limit);
    u64 count(std::string_view name) const;

    std::vector<u8> ram;
    GuestMemory memory;
    Scheduler scheduler;
    std::string last_line;
    Log log;
    Counters counters;
    std::mt19937_64 random;
    Slot slot;
    Adapter adapter;
    Cable cable;
    Card card;
    Taps taps;
    bool toggle = false;

private:
    u64 next_free_ = 0;
};

} // namespace cmxx::sim::test
