// SPDX-License-Identifier: GPL-2.0
#include "qemu/proxy.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cstring>

namespace cmxx::sim {
namespace {

constexpr size_t most_regions = 8;
constexpr u32 config_size = 256;
constexpr u32 first_bar_register = 0x10;
constexpr u32 bar_flags = 0xf;
/// What a read gives if no device answers it.
constexpr u64 master_abort = ~0ULL;

enum class Command : s32 {
    map_memory,
    reply,
    write_config,
    read_config,
    write_bar,
    read_bar,
    set_irqfd,
    reset,
};

struct Header {
    Command command;
    u32 padding;
    u64 size;
};

} // namespace

struct Proxy::Message {
    Header header;
    union {
        struct {
            std::array<u64, most_regions> addresses;
            std::array<u64, most_regions> sizes;
            std::array<u64, most_regions> offsets;
        } memory;
        struct {
            u32 offset;
            u32 value;
            u32 size;
        } config;
        struct {
            u64 address;
            u64 value;
            u32 size;
        } bar;
    } body;
    std::vector<FileDescriptor> files;
};

void Proxy::Unmapper::operator()(u8* start) const
{
    munmap(start, size);
}

Proxy::Proxy(Loop& loop, FileDescriptor socket, PciFunction& function, Slot& slot,
             std::function<void()> settle)
    : socket_(std::move(socket)), function_(function), slot_(slot), settle_(std::move(settle)),
      watch_(loop, socket_.get(), [this] { serve(); })
{
}

/// QEMU writes each message whole, so this does not wait. False once it has hung up.
bool Proxy::receive(Message& message)
{
    alignas(cmsghdr) std::array<char, CMSG_SPACE(most_regions * sizeof(int))> control;
    iovec part = {.iov_base = &message.header, .iov_len = sizeof message.header};
    msghdr envelope{};
    envelope.msg_iov = &part;
    envelope.msg_iovlen = 1;
    envelope.msg_control = control.data();
    envelope.msg_controllen = control.size();
    if (recvmsg(socket_.get(), &envelope, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof message.header)
        return false;

    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope)) {
        std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
        for (const int number : numbers)
            message.files.emplace_back(number);
    }
    if (message.header.size > sizeof message.body)
        fail("QEMU's PCI proxy sent a message of {} bytes", message.header.size);
    const ssize_t size = message.header.size;
    return !size || recv(socket_.get(), &message.body, size, MSG_WAITALL) == size;
}

void Proxy::serve()
{
    Message message{};
    if (!receive(message))
        return watch_.stop();
    switch (message.header.command) {
    case Command::map_memory:
        return map_memory(message);
    case Command::write_config:
    case Command::read_config:
        return reply(access_config(message));
    case Command::write_bar:
    case Command::read_bar:
        return reply(access_bar(message));
    case Command::set_irqfd:
        return; // It works only with KVM.
    case Command::reset:
        function_.reset();
        return reply(0);
    default:
        fail("QEMU's PCI proxy sent the unknown command {}", number(message.header.command));
    }
}

void Proxy::map_memory(const Message& message)
{
    const auto& map = message.body.memory;
    decltype(mappings_) mappings;
    std::vector<GuestMemory::Region> regions;
    for (size_t index = 0; index < message.files.size(); index++) {
        const size_t size = map.sizes.at(index);
        void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                           message.files[index].get(), map.offsets[index]);
        check(start == MAP_FAILED ? -1 : 0, "cannot map the guest's memory");
        mappings.emplace_back(static_cast<u8*>(start), Unmapper{size});
        regions.push_back(
            {.address = map.addresses[index], .bytes = {mappings.back().get(), size}});
    }
    slot_.memory.set_regions(std::move(regions));
    mappings_ = std::move(mappings);
}

u64 Proxy::access_config(const Message& message)
{
    const auto [offset, value, size] = message.body.config;
    if (!one_of(size, 1U, 2U, 4U) || offset > config_size - size)
        return static_cast<u32>(master_abort); // QEMU takes 64 ones for a failure of its own.
    if (message.header.command == Command::read_config)
        return function_.read_config(offset, size);
    function_.write_config(offset, size, value);
    return 0;
}

/// QEMU gives the address on the bus, so it is decoded again here.
u64 Proxy::access_bar(const Message& message)
{
    const auto [address, value, size] = message.body.bar;
    const bool is_write = message.header.command == Command::write_bar;
    slot_.counters.add(is_write ? "mmio.writes" : "mmio.reads");
    for (unsigned bar = 0; bar < PciFunction::bar_count; bar++) {
        const u64 length = function_.bar_size(bar);
        if (!length)
            continue;
        const u64 base = function_.read_config(first_bar_register + 4 * bar, 4) & ~bar_flags;
        if (!one_of(size, 1U, 2U, 4U, 8U) || address - base > length - size)
            continue;
        if (!is_write)
            return function_.read_bar(bar, address - base, size);
        function_.write_bar(bar, address - base, size, value);
        return 0;
    }
    slot_.log("an access of {} bytes at {:#x} is in no BAR", size, address);
    return master_abort;
}

void Proxy::reply(u64 value)
{
    settle_();
    const struct {
        Header header;
        u64 value;
    } answer = {{.command = Command::reply, .padding = 0, .size = sizeof value}, value};
    if (send(socket_.get(), &answer, sizeof answer, MSG_NOSIGNAL) != sizeof answer)
        watch_.stop();
}

} // namespace cmxx::sim
