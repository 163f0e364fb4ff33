// SPDX-License-Identifier: GPL-2.0
/// All that the rest of the model knows of QEMU.
#pragma once

#include "host/stream.hpp"
#include "qemu/command_line.hpp"
#include "qemu/proxy.hpp"

#include <list>

namespace cmxx::sim {

class Attachment : Pinned {
public:
    Attachment(Loop& loop, const std::vector<std::string>& command);

    /// The machine will have this function on its PCI bus, and will keep the slot's memory mapped.
    void plug(PciFunction& function, Slot& slot);
    /// Carries out an MSI-X message from the function in `slot`.
    void interrupt(Slot& slot, u64 address, u32 data);

    /// Runs QEMU and the loop until QEMU ends. Returns its status, as `waitpid` gives it.
    int run();

private:
    /// Returns our end of a socket, and the number by which QEMU will know the other.
    std::pair<FileDescriptor, int> connect();
    FileDescriptor connect_qtest();
    size_t count_answer(std::string_view input);
    void settle();

    Loop& loop_;
    CommandLine command_;
    std::vector<FileDescriptor> far_ends_;
    std::list<Proxy> proxies_;
    /// The proxy's own interrupts need KVM, so QEMU's test protocol writes the messages.
    Stream qtest_;
    size_t interrupts_under_way_ = 0;
};

} // namespace cmxx::sim
