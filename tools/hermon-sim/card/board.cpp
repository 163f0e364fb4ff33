// SPDX-License-Identifier: GPL-2.0
#include "card/board.hpp"

namespace cmxx::sim {

void Board::read(u64 address, std::span<u8> to) const
{
    insist(pci.is_bus_master(), Violation::order, "bus mastering is off");
    insist(slot.memory.read(address, to), Violation::mapping, "no RAM to read at {:#x}", address);
}

void Board::write(u64 address, Bytes from) const
{
    insist(pci.is_bus_master(), Violation::order, "bus mastering is off");
    insist(slot.memory.write(address, from), Violation::mapping, "no RAM to write at {:#x}",
           address);
}

void Board::report(std::string_view subject, const Refusal& refusal) const
{
    slot.counters.add("violations");
    slot.counters.add(fmt::format("violations.{}", name_of(refusal.violation)));
    slot.log(fmt::runtime(log_format_of(refusal.violation)), subject, refusal.reason);
}

Duration Board::latency() const
{
    if (longest_latency <= Duration{})
        return {};
    return Duration{1 + slot.random() % longest_latency.count()};
}

} // namespace cmxx::sim
