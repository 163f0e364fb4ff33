// SPDX-License-Identifier: GPL-2.0
#include "card/firmware.hpp"

#include <algorithm>

namespace cmxx::sim {
namespace {

constexpr u64 mailbox_alignment = 16;

} // namespace

void Firmware::close_hca()
{
    hca.reset();
    phase = min(phase, Phase::icm_ready);
    for (u8 port = 1; port <= prm::max_ports; ++port)
        board.adapter.port(port).set_enabled(false);
}

u64 Call::mailbox(u64 address)
{
    insist(address && address % mailbox_alignment == 0, Violation::format,
           "no mailbox can be at {:#x}", address);
    return address;
}

const CommandHandler* find_command(prm::Command opcode)
{
    for (const auto table : {resource_commands(), setup_commands()}) {
        if (const auto found = std::ranges::find(table, opcode, &CommandHandler::opcode);
            found != table.end())
            return &*found;
    }
    return nullptr;
}

void execute(const CommandHandler& handler, Call& call)
{
    static constexpr std::array entered_by{"reset", "RUN_FW", "SET_ICM_SIZE", "MAP_ICM_AUX",
                                           "INIT_HCA"};
    const Phase phase = call.firmware.phase;
    insist(phase >= handler.earliest, Violation::order, "{} has to come first",
           entered_by.at(number(handler.earliest)));
    insist(phase <= handler.latest, Violation::order, "{} has to be undone first",
           entered_by.at(number(phase)));
    handler.run(call);
}

} // namespace cmxx::sim
