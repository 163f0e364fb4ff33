// SPDX-License-Identifier: GPL-2.0
/// Everything that rdma_ucm has one of.
#pragma once

#include "cma/user/channel.hpp"
#include "kernel/handoff.hpp"
#include "kernel/registration.hpp"

namespace cmxx::user {

/// Objects by the number that programs know them by. A number is not soon used again, so a stale
/// one finds nothing.
template <class T> class Handles : public Table<T, &T::by_handle, &T::key, TaskSpinLock> {
public:
    using Table<T, &T::by_handle, &T::key, TaskSpinLock>::Table;

    /// `handle` is the object's key.
    void add(T& object, u32& handle)
    {
        for (;;) {
            // librdmacm indexes a table with it as an int.
            handle = next_.add(1) & 0x7fffffff;
            auto slot = this->lock(handle);
            if (!slot.find())
                return slot.insert(object);
        }
    }

private:
    Atomic<u32> next_;
};

/// Members are torn down from the last to the first.
struct Module {
    Result<> start();

    Slab<Context> context_slab;
    Handles<Context> contexts{lock_class<"rdma_ucm.contexts">};
    Handles<Group> groups{lock_class<"rdma_ucm.groups">};
    /// Those that have heard of their device's removal.
    Handoff<Context> evicted;

    Sysctl max_backlog{1024};
    Registration<miscdevice, misc_register, misc_deregister> device;
    IbClient client;
    /// The client's callback also comes when the module goes, and then no device does.
    Atomic<bool> running;
};

extern constinit Global<Module> manager;

inline Channel& channel_of(file& opened)
{
    return *static_cast<Channel*>(*file_private(&opened));
}

} // namespace cmxx::user
