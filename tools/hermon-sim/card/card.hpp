// SPDX-License-Identifier: GPL-2.0
/// A Mellanox ConnectX (Hermon, MT25408) with two InfiniBand ports.
#pragma once

#include "bus/function.hpp"
#include "fabric/port.hpp"

#include <memory>

namespace cmxx::sim {

class Card : public PciFunction {
public:
    Card(Slot& slot, Adapter& adapter);
    ~Card() override;

    u32 read_config(u32 offset, unsigned size) override;
    void write_config(u32 offset, unsigned size, u32 value) override;
    u64 bar_size(unsigned bar) const override;
    u64 read_bar(unsigned bar, u64 offset, unsigned size) override;
    void write_bar(unsigned bar, u64 offset, unsigned size, u64 value) override;
    void reset() override;

    /// Commands, send doorbells and completions each take a random time up to `longest`. With
    /// zero, all that a write sets off is done before the write is answered.
    void delay_completions(Duration longest);
    /// Lets `skip` occurrences pass, then fails `count` of them. It replaces any fault on that
    /// command, and outlasts a reset.
    void fail_command(u16 opcode, u8 status, unsigned skip, unsigned count);
    /// Likewise, but they are never answered.
    void ignore_command(u16 opcode, unsigned skip, unsigned count);
    /// The card stops, and says so in its error buffer, until it is reset.
    void raise_catastrophic_error();

    /// For a name such as "SW2HW_CQ".
    static std::optional<u16> command_opcode(std::string_view name);

private:
    class Chip;

    std::unique_ptr<Chip> chip_;
};

} // namespace cmxx::sim
