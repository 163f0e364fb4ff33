// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kernel/memory.hpp"

namespace cmxx {

/// The memory cgroup of the process that made this, for what is allocated later on its behalf.
class Account : Pinned {
public:
    ~Account() { mem_cgroup_put(group_); }

    /// Calls `allocate(Gfp)`. A full cgroup is overdrawn, and not reclaimed from or throttled: the
    /// caller may be serving a whole port. So the caller must bound what it allocates this way.
    /// When the machine itself is short, it sleeps for memory that nobody pays for.
    auto pay_for(auto allocate) const
    {
        mem_cgroup* outer = set_active_memcg(group_);
        auto made = allocate(GFP_ON_CREDIT);
        set_active_memcg(outer);
        if (made)
            return made;
        return allocate(GFP_KERNEL);
    }

private:
    mem_cgroup* group_ = account_of_current();
};

} // namespace cmxx
