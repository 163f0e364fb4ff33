// SPDX-License-Identifier: GPL-2.0
/// /dev/infiniband/rdma_cm.
#include "cma/user/module.hpp"

#include "cma/user/commands.hpp"

namespace cmxx::user {

constinit Global<Module> manager;

namespace {

int on_open(inode* node, file* opened)
{
    auto* channel = allocate<Channel>(GFP_KERNEL_ACCOUNT);
    if (!channel)
        return -ENOMEM;
    *file_private(opened) = channel;
    return stream_open(node, opened);
}

int on_release(inode*, file* opened)
{
    Ref<Channel>::adopt(&channel_of(*opened))->close();
    return 0;
}

long on_write(file* opened, const char* buffer, size_t size, long long*)
{
    const Result<> done = run_command(*opened, reinterpret_cast<unsigned long>(buffer), size);
    return done ? static_cast<long>(size) : done.status();
}

unsigned on_poll(file* opened, poll_table_struct* table)
{
    return channel_of(*opened).poll(*opened, table) ? POLL_READABLE : 0;
}

constinit const file_operations operations{.owner = &__this_module,
                                           .write = on_write,
                                           .poll = on_poll,
                                           .open = on_open,
                                           .release = on_release};

long show_abi_version(struct device*, device_attribute*, char* text)
{
    return sysfs_emit(text, "%d\n", RDMA_USER_CM_ABI_VERSION);
}

constinit device_attribute abi_version{.attr = {.name = "abi_version", .mode = 0444},
                                       .show = show_abi_version};
constinit attribute* files[] = {&abi_version.attr, nullptr};
constinit const attribute_group file_group{.attrs = files};
constinit const attribute_group* file_groups[] = {&file_group, nullptr};

/// ib_core removes clients newest first, and ib_uverbs waits for programs to let go of the device.
/// This module needs ib_uverbs and so is newer: programs hear of the removal before that wait.
void on_device_removal(ib_device* device, void*)
{
    if (!manager->running.load())
        return;
    cmxx_rdma_evict_user_ids(device);
    Context::close_evicted();
}

} // namespace

Result<> Module::start()
{
    TRY(context_slab.open("cmxx_user_id"));
    TRY(max_backlog.open("net/rdma_ucm", "max_backlog"));

    device.entry = {.minor = MISC_DYNAMIC_MINOR,
                    .name = "rdma_cm",
                    .fops = &operations,
                    .groups = file_groups,
                    .nodename = "infiniband/rdma_cm",
                    .mode = 0666};
    TRY(device.open());

    client.entry.name = "rdma_cm";
    client.entry.remove = on_device_removal;
    client.entry.get_global_nl_info = [](ib_client_nl_info* info) {
        info->abi_version = RDMA_USER_CM_ABI_VERSION;
        info->character_device = manager->device.entry.this_device;
        return 0;
    };
    running.store(true);
    return client.open();
}

} // namespace cmxx::user

int cmxx_module_start()
{
    return cmxx::user::manager.start().status();
}

void cmxx_module_stop()
{
    cmxx::user::manager->running.store(false);
    cmxx::user::manager.stop();
}
