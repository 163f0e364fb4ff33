// SPDX-License-Identifier: GPL-2.0
/// Things that a module registers with the kernel, each undone by its destructor.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx {

template <class T, auto Register, auto Unregister> class Registration : Pinned {
public:
    Registration() = default;
    explicit Registration(const T& filled) : entry(filled) {}
    ~Registration() { close(); }

    void close()
    {
        if (std::exchange(registered_, false))
            Unregister(&entry);
    }

    /// Call once `entry` is filled in.
    Result<> open()
    {
        if constexpr (std::is_void_v<decltype(Register(&entry))>)
            Register(&entry);
        else
            TRY(check(Register(&entry)));
        registered_ = true;
        return {};
    }

    T entry{};

private:
    bool registered_ = false;
};

using IbClient = Registration<ib_client, ib_register_client, ib_unregister_client>;

/// What a client's `add` returns. ib_core goes on without a client that fails, and tells nobody.
inline int client_verdict(ib_device& device, const Result<>& added)
{
    if (!added && added.status() != -EOPNOTSUPP)
        log_warning(ib_device_name(&device), "cannot be used", added.status());
    return added.status();
}

using IbEventHandler =
    Registration<ib_event_handler, ib_register_event_handler, ib_unregister_event_handler>;
using NetDeviceNotifier =
    Registration<notifier_block, register_netdevice_notifier, unregister_netdevice_notifier>;

/// A positive integer under /proc/sys.
class Sysctl : Pinned {
public:
    explicit Sysctl(int initial) : value_(initial) {}

    ~Sysctl()
    {
        if (header_)
            unregister_net_sysctl_table(header_);
    }

    Result<> open(const char* folder, const char* name)
    {
        ctl_table& entry = table_[0];
        entry.procname = name;
        entry.data = &value_;
        entry.maxlen = sizeof(value_);
        entry.mode = 0644;
        entry.proc_handler = proc_dointvec_minmax;
        entry.extra1 = &least_;
        header_ = register_one_sysctl(folder, table_);
        return require(header_, ENOMEM);
    }

    int value() const { return value_.load(); }

private:
    Atomic<int> value_;
    int least_ = 1;
    ctl_table table_[2] = {};
    ctl_table_header* header_ = nullptr;
};

} // namespace cmxx
