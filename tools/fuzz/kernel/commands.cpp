// SPDX-License-Identifier: GPL-2.0
/// All of rdma_ucm, under a program that writes anything to it.
#include "tools/fuzz/kernel/commands.hpp"

struct file {
    void* private_data;
    unsigned borrowers;
};

namespace cmxx::fuzz {
namespace {

struct Linux {
    const file_operations* operations = nullptr;
    ib_client* client = nullptr;
    /// The last is some other kind of file.
    std::array<file, 3> files{};
    std::array<u8, 1024> responses{};
    std::vector<u8> command;
    /// Then a response may rightly hold it too.
    bool has_heard_the_pattern = false;
    /// Every second response has to be faulted in.
    bool page_is_resident = false;
} linux_side;

std::span<file> open_files()
{
    return std::span(linux_side.files).first(2);
}

bool has_pattern(Bytes bytes)
{
    return !bytes.empty() && __builtin_memchr(bytes.data(), unwritten, bytes.size());
}

/// Null unless the program has all of it.
u8* user_memory(u64 address, size_t size)
{
    const bool is_command = address >= command_address;
    const auto area = is_command ? std::span(linux_side.command) : linux_side.responses;
    const u64 offset = address - (is_command ? command_address : response_address);
    return offset <= area.size() && size <= area.size() - offset ? area.data() + offset : nullptr;
}

bool copy_out(u64 to, const void* from, size_t size)
{
    insist(linux_side.has_heard_the_pattern || !has_pattern(bytes_at(from, size)),
           "no uninitialised byte reaches the program");
    u8* memory = user_memory(to, size);
    return size == 0 || (memory && __builtin_memcpy(memory, from, size));
}

void expect_may_fault()
{
    insist(!kernel.mutexes_held && !kernel.spin_locks_held, "no lock is held over a page fault");
}

void open(file& opened)
{
    kernel.failing_call = 0;
    insist(linux_side.operations->open(nullptr, &opened) == 0, "the device opens");
}

long write(file& opened, Bytes command)
{
    linux_side.command.assign(command.begin(), command.end());
    manager::expect_calls_from(&opened);
    const long result = linux_side.operations->write(
        &opened, reinterpret_cast<const char*>(command_address), command.size(), nullptr);
    manager::expect_calls_from(nullptr);
    insist(result == static_cast<long>(command.size()) ||
               one_of(-result, EAGAIN, EFAULT, EINVAL, EIO, ENOENT, ENOMEM, ENOSPC, ENOSYS, ENXIO),
           "a write takes all or fails with an errno");
    for (const file& other : linux_side.files)
        insist(other.borrowers == 0, "a file that was looked up is put back");
    return result;
}

} // namespace

Program::Program()
{
    insist(cmxx_module_start() == 0, "the module starts");
    for (file& opened : open_files())
        open(opened);
}

Program::~Program()
{
    for (file& opened : open_files())
        linux_side.operations->release(nullptr, &opened);
    manager::expect_no_ids();
    cmxx_module_stop();
    kernel.expect_nothing_held();
    linux_side = {};
}

long Program::run(const Step& step)
{
    linux_side.has_heard_the_pattern |= has_pattern(step.body);
    Reader reader(step.body);
    const auto chosen_file = [&]() -> file& { return open_files()[reader.take<u8>() % 2]; };
    switch (step.action<Action>()) {
    case Action::write: {
        file& opened = chosen_file();
        return write(opened, reader.rest());
    }
    case Action::event: {
        const auto news = reader.take<News>();
        manager::report(news, reader.take(255));
        break;
    }
    case Action::poll:
        linux_side.operations->poll(&chosen_file(), nullptr);
        break;
    case Action::reopen: {
        file& opened = chosen_file();
        linux_side.operations->release(nullptr, &opened);
        open(opened);
        break;
    }
    case Action::remove_device:
        linux_side.client->remove(&manager::device(), nullptr);
        break;
    default:
        kernel.failing_call = reader.take<u8>();
    }
    return 0;
}

void play(const Script& script)
{
    Program program;
    for (const Step& step : script)
        program.run(step);
}

} // namespace cmxx::fuzz

using namespace cmxx;
using namespace cmxx::fuzz;

bool read_user(void* to, u64 from, size_t size)
{
    expect_may_fault();
    const u8* memory = user_memory(from, size);
    return size == 0 || (memory && __builtin_memcpy(to, memory, size));
}

bool write_user(u64 to, const void* from, size_t size)
{
    expect_may_fault();
    linux_side.page_is_resident = true;
    return copy_out(to, from, size);
}

bool write_resident_user(u64 to, const void* from, size_t size)
{
    return std::exchange(linux_side.page_is_resident, false) && copy_out(to, from, size);
}

file* fget(unsigned descriptor)
{
    if (descriptor >= linux_side.files.size())
        return nullptr;
    ++linux_side.files[descriptor].borrowers;
    return &linux_side.files[descriptor];
}

void fput(file* borrowed)
{
    --borrowed->borrowers;
}

void** file_private(file* opened)
{
    return &opened->private_data;
}

const file_operations* operations_of(file* opened)
{
    return opened == &linux_side.files.back() ? nullptr : linux_side.operations;
}

int misc_register(miscdevice* device)
{
    linux_side.operations = device->fops;
    return 0;
}

int ib_register_client(ib_client* client)
{
    linux_side.client = client;
    return 0;
}

size_t array_index_nospec(size_t index, size_t size)
{
    return index < size ? index : 0;
}

// With one thread, nobody can wait or be woken. Nor is there a /proc or a /sys.
// clang-format off
bool file_is_nonblocking(file*) { return true; }
int wait_until_nonzero(wait_queue_head*, const unsigned*) { __builtin_trap(); }
void init_waitqueue_head(wait_queue_head*) {}
void wake_up_readers(wait_queue_head*) {}
void poll_wait(file*, wait_queue_head*, poll_table_struct*) {}
bool ib_safe_file_access(file*) { return true; }
int stream_open(inode*, file*) { return 0; }
void misc_deregister(miscdevice*) {}
void ib_unregister_client(ib_client*) {}
ctl_table_header* register_one_sysctl(const char*, ctl_table* table) { return reinterpret_cast<ctl_table_header*>(table); }
void unregister_net_sysctl_table(ctl_table_header*) {}
int proc_dointvec_minmax(const ctl_table*, int, void*, size_t*, long long*) { __builtin_trap(); }
int sysfs_emit(char*, const char*, ...) { __builtin_trap(); }
// clang-format on

/// Its type is opaque, and only its address is used.
extern char this_module __asm__("__this_module");
char this_module;
