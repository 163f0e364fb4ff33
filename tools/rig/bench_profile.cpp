// SPDX-License-Identifier: GPL-2.0
// A QEMU plugin that counts how often each block of guest code runs, in a file that it shares with
// bench_profile.py. Unlike a sampling profiler it is exact, sees code that runs with interrupts
// off, and adds nothing to the guest's instructions. The guest must have one CPU.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

// Version 1 of QEMU's plugin interface. Debian does not package its header.
extern "C" {
struct Translation;
using OnTranslation = void (*)(std::uint64_t plugin, Translation* translation);
using OnExecution = void (*)(unsigned cpu, void* context);
void qemu_plugin_register_vcpu_tb_trans_cb(std::uint64_t plugin, OnTranslation callback);
void qemu_plugin_register_vcpu_tb_exec_cb(Translation* translation, OnExecution callback, int flags,
                                          void* context);
std::uint64_t qemu_plugin_tb_vaddr(const Translation* translation);
std::size_t qemu_plugin_tb_n_insns(const Translation* translation);
extern const int qemu_plugin_version = 1;
}

namespace {

struct Header {
    std::uint64_t blocks;
    std::uint64_t counting;
    /// Reaching this address turns counting on or off.
    std::uint64_t switch_address;
};

struct Block {
    std::uint64_t address;
    std::uint64_t length;
    std::uint64_t instructions_run;
};

Header* header;
std::size_t capacity;

void count(unsigned /*cpu*/, void* context)
{
    Block& block = *static_cast<Block*>(context);
    if (block.address == header->switch_address)
        header->counting ^= 1U;
    block.instructions_run += header->counting * block.length;
}

void instrument(std::uint64_t /*plugin*/, Translation* translation)
{
    if (header->blocks == capacity)
        return;
    Block& block = reinterpret_cast<Block*>(header + 1)[header->blocks];
    block.address = qemu_plugin_tb_vaddr(translation);
    block.length = qemu_plugin_tb_n_insns(translation);
    ++header->blocks;
    qemu_plugin_register_vcpu_tb_exec_cb(translation, count, 0, &block);
}

} // namespace

/// The one argument is counts=PATH.
extern "C" int qemu_plugin_install(std::uint64_t plugin, const void* /*qemu*/, int argc,
                                   char** argv)
{
    if (argc != 1)
        return -1;
    const int file = open(argv[0] + std::string_view("counts=").size(), O_RDWR | O_CLOEXEC);
    struct stat status = {};
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    void* shared = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (shared == MAP_FAILED)
        return -1;
    header = static_cast<Header*>(shared);
    capacity = (status.st_size - sizeof(Header)) / sizeof(Block);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
    return 0;
}
