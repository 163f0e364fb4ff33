// SPDX-License-Identifier: GPL-2.0
#include "qemu/attachment.hpp"

#include "host/unix_socket.hpp"
#include "qemu/process.hpp"

namespace cmxx::sim {
namespace {

constexpr size_t most_interrupts_under_way = 1 << 16;
constexpr std::chrono::milliseconds patience{1000};

/// The megabyte in which x86 processors take messages.
constexpr bool is_interrupt_address(u64 address)
{
    return address >> 20 == 0xfee;
}

} // namespace

Attachment::Attachment(Loop& loop, const std::vector<std::string>& command)
    : loop_(loop), command_(command),
      qtest_(loop, connect_qtest(), {.consume = std::bind_front(&Attachment::count_answer, this)})
{
}

std::pair<FileDescriptor, int> Attachment::connect()
{
    SocketPair pair;
    return {std::move(pair.near), far_ends_.emplace_back(std::move(pair.far)).get()};
}

FileDescriptor Attachment::connect_qtest()
{
    auto [socket, far_end] = connect();
    command_.add("-chardev", fmt::format("socket,id=hermon-msi,fd={}", far_end));
    command_.add("-object", "qtest,id=qtest,chardev=hermon-msi,log=none");
    return std::move(socket);
}

void Attachment::plug(PciFunction& function, Slot& slot)
{
    auto [socket, far_end] = connect();
    command_.add("-device",
                 fmt::format("x-pci-proxy-dev,id=hermon{},fd={}", proxies_.size(), far_end));
    proxies_.emplace_back(loop_, std::move(socket), function, slot, [this] { settle(); });
}

void Attachment::interrupt(Slot& slot, u64 address, u32 data)
{
    slot.counters.add("interrupts");
    if (!is_interrupt_address(address)) {
        // A message is a plain write. One to a device could re-enter the card, so it is refused.
        if (!slot.memory.store(address, data))
            slot.log("an MSI-X message for {:#x} reaches neither a processor nor RAM", address);
    } else if (interrupts_under_way_ == most_interrupts_under_way) {
        slot.log("QEMU takes no interrupts, so one is lost");
    } else {
        qtest_.write(fmt::format("writel {:#x} {:#x}\n", address, data));
        interrupts_under_way_++;
    }
}

size_t Attachment::count_answer(std::string_view input)
{
    const size_t end = input.find('\n');
    if (end == std::string_view::npos)
        return 0;
    interrupts_under_way_ -= min(interrupts_under_way_, 1);
    return end + 1;
}

/// Finishes all that an access has set off. A guest whose clock counts instructions must also
/// have its interrupts before it goes on, or the host's timing would show in its counts.
void Attachment::settle()
{
    loop_.scheduler.run_due();
    while (command_.is_counted && interrupts_under_way_) {
        const size_t before = interrupts_under_way_;
        qtest_.exchange(patience);
        if (interrupts_under_way_ == before)
            return; // QEMU's main thread may be the one that waits for us.
    }
}

int Attachment::run()
{
    const Process qemu(loop_, command_.words, std::move(far_ends_));
    for (;;) {
        if (const auto status = qemu.status())
            return *status;
        loop_.turn();
    }
}

} // namespace cmxx::sim
