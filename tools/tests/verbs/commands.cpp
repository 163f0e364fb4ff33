// SPDX-License-Identifier: GPL-2.0
/// The command register of a card that no driver holds.
#include "hw/prm/registers.hpp"
#include "tests/verbs/cases.hpp"
#include "tests/verbs/expect.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>

namespace cmxx::verbs {
namespace {

using Words = std::array<uint32_t, sizeof(prm::CommandRegister) / sizeof(uint32_t)>;

/// The mapping lasts as long as the process.
volatile uint32_t* map_register(const char* control_bar)
{
    const int file = open(control_bar, O_RDWR);
    check(file, control_bar);
    void* bar = mmap(nullptr, prm::control::command + sizeof(Words), PROT_READ | PROT_WRITE,
                     MAP_SHARED, file, 0);
    check(bar == MAP_FAILED ? -1 : 0, "map the BAR");
    close(file);
    return static_cast<uint32_t*>(bar) + prm::control::command / sizeof(uint32_t);
}

prm::CommandRegister::Control await_idle(const volatile uint32_t* words)
{
    const auto control = [words] {
        return std::bit_cast<prm::CommandRegister::Control>(+words[Words{}.size() - 1]);
    };
    await("the command register", [&] { return !control().go; });
    return control();
}

} // namespace

void run_commands(const char* control_bar, std::span<char*> commands)
{
    volatile uint32_t* words = map_register(control_bar);
    for (const char* text : commands) {
        char* rest = nullptr;
        prm::CommandRegister command{};
        command.control.opcode = prm::Command(std::strtoul(text, &rest, 0));
        if (*rest == ':')
            command.output = std::strtoull(rest + 1, &rest, 0);
        if (*rest)
            fail("{} is not OPCODE[:OUTPUT]", text);
        command.control.toggle = !await_idle(words).toggle;
        command.control.go = 1;

        volatile uint32_t* next = words;
        for (const uint32_t word : std::bit_cast<Words>(command))
            *next++ = word;
        fmt::print("{:#x}\n", unsigned(prm::Status{await_idle(words).status}));
    }
}

} // namespace cmxx::verbs
