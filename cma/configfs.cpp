// SPDX-License-Identifier: GPL-2.0
#include "cma/configfs.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

struct PortFolder {
    config_group group{};
    /// A folder may outlive its device, so it goes by name. The device's folder owns the text.
    const char* device_name = nullptr;
    u32 number = 0;
    ListHook hook;
};

struct DeviceFolder {
    ~DeviceFolder()
    {
        while (PortFolder* port = ports.pop_front())
            deallocate(port);
    }

    config_group group{};
    config_group ports_group{};
    std::array<char, sizeof(ib_device::name)> name{};
    List<PortFolder, &PortFolder::hook> ports;
};

/// Calls `use` on the named device, which cannot go meanwhile.
template <class T> Result<T> with_device(const char* name, const auto& use)
{
    const auto topology = manager->topology.lock();
    for (Device& device : manager->devices)
        if (__builtin_strcmp(ib_device_name(&device.raw()), name) == 0)
            return use(device);
    return Error{ENODEV};
}

/// The result is a length or a negative errno, as a file's functions return.
long with_port(config_item* item, const auto& use)
{
    const auto& folder = owner_of(&PortFolder::group, owner_of(&config_group::cg_item, *item));
    auto result = with_device<long>(folder.device_name, [&](Device& device) -> Result<long> {
        DevicePort* port = device.port(folder.number);
        TRY(require(port, EINVAL));
        return use(*port);
    });
    return result ? *result : result.status();
}

long show_mode(config_item* item, char* text)
{
    return with_port(item, [&](DevicePort& port) -> Result<long> {
        return sysfs_emit(text, "%s\n", ib_cache_gid_type_str(port.gid_type.load()));
    });
}

long store_mode(config_item* item, const char* text, size_t size)
{
    return with_port(item, [&](DevicePort& port) -> Result<long> {
        ib_device* device = &port.device->raw();
        int type = ib_cache_gid_parse_type_str(text);
        // InfiniBand and RoCE v1 share a name.
        if (type == IB_GID_TYPE_IB && rdma_protocol_roce_eth_encap(device, port.number))
            type = IB_GID_TYPE_ROCE;
        TRY(require(type >= 0 && roce_gid_type_mask_support(device, port.number) >> type & 1,
                    EINVAL));
        port.gid_type.store(static_cast<ib_gid_type>(type));
        return static_cast<long>(size);
    });
}

long show_service_type(config_item* item, char* text)
{
    return with_port(item, [&](DevicePort& port) -> Result<long> {
        return sysfs_emit(text, "%u\n", port.service_type.load());
    });
}

long store_service_type(config_item* item, const char* text, size_t size)
{
    return with_port(item, [&](DevicePort& port) -> Result<long> {
        u8 value = 0;
        TRY(check(kstrtou8(text, 0, &value)));
        port.service_type.store(value);
        return static_cast<long>(size);
    });
}

DeviceFolder& device_folder(config_item* item)
{
    return owner_of(&DeviceFolder::group, owner_of(&config_group::cg_item, *item));
}

constinit configfs_attribute mode_file{"default_roce_mode", &__this_module, 0644, show_mode,
                                       store_mode};
constinit configfs_attribute service_type_file{"default_roce_tos", &__this_module, 0644,
                                               show_service_type, store_service_type};
constinit configfs_attribute* port_files[] = {&mode_file, &service_type_file, nullptr};

constinit configfs_item_operations device_operations{
    .release = [](config_item* item) { deallocate(&device_folder(item)); }};

constinit const config_item_type port_type{.ct_owner = &__this_module, .ct_attrs = port_files};
constinit const config_item_type ports_type{.ct_owner = &__this_module};
constinit const config_item_type device_type{.ct_owner = &__this_module,
                                             .ct_item_ops = &device_operations};

Result<config_group*> make_device_folder(Device& device)
{
    auto folder = TRY(Box<DeviceFolder>::make(GFP_KERNEL));
    snprintf(folder->name.data(), folder->name.size(), "%s", ib_device_name(&device.raw()));
    config_group_init_type_name(&folder->ports_group, "ports", &ports_type);
    for (const DevicePort& each : device.ports()) {
        PortFolder& port = *TRY(Box<PortFolder>::make(GFP_KERNEL)).leak();
        folder->ports.push_back(port);
        port.device_name = folder->name.data();
        port.number = each.number;
        std::array<char, sizeof("4294967295")> number{};
        snprintf(number.data(), number.size(), "%u", each.number);
        config_group_init_type_name(&port.group, number.data(), &port_type);
        configfs_add_default_group(&port.group, &folder->ports_group);
    }
    config_group_init_type_name(&folder->group, folder->name.data(), &device_type);
    configfs_add_default_group(&folder->ports_group, &folder->group);
    return &folder.leak()->group;
}

config_group* on_mkdir(config_group*, const char* name)
{
    return pointer_or_error(with_device<config_group*>(name, make_device_folder));
}

void on_rmdir(config_group*, config_item* item)
{
    DeviceFolder& folder = device_folder(item);
    configfs_remove_default_groups(&folder.ports_group);
    configfs_remove_default_groups(&folder.group);
    config_item_put(item);
}

constinit configfs_group_operations root_operations{.make_group = on_mkdir, .drop_item = on_rmdir};
constinit const config_item_type root_type{.ct_owner = &__this_module,
                                           .ct_group_ops = &root_operations};

} // namespace

Result<> Configfs::open()
{
    constexpr LockClass kind = lock_class<"rdma_cm.configfs">;
    config_group_init_type_name(&subsystem_.entry.su_group, "rdma_cm", &root_type);
    mutex_init(&subsystem_.entry.su_mutex, kind.key, kind.name);
    return subsystem_.open();
}

} // namespace cmxx::cma
