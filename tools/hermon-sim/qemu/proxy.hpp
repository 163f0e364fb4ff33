// SPDX-License-Identifier: GPL-2.0
/// The far end of QEMU's x-pci-proxy-dev, which forwards a PCI function's accesses over a socket.
#pragma once

#include "bus/function.hpp"
#include "cmxx/file_descriptor.hpp"
#include "host/loop.hpp"

#include <memory>

namespace cmxx::sim {

class Proxy : Pinned {
public:
    /// `settle` runs between an access and its answer.
    Proxy(Loop& loop, FileDescriptor socket, PciFunction& function, Slot& slot,
          std::function<void()> settle);

private:
    struct Message;

    struct Unmapper {
        void operator()(u8* start) const;

        size_t size;
    };

    bool receive(Message& message);
    void serve();
    void map_memory(const Message& message);
    u64 access_config(const Message& message);
    u64 access_bar(const Message& message);
    void reply(u64 value);

    FileDescriptor socket_;
    PciFunction& function_;
    Slot& slot_;
    std::function<void()> settle_;
    Watch watch_;
    std::vector<std::unique_ptr<u8, Unmapper>> mappings_;
};

} // namespace cmxx::sim
