// SPDX-License-Identifier: GPL-2.0
/// Who owns an id, and who may know that.
#pragma once

#include "abi/inspection.hpp"
#include "base/ref.hpp"
#include "kernel/linux.hpp"

namespace cmxx {

template <> struct Counting<pid> {
    static void acquire(pid& process) { get_pid(&process); }
    static void release(pid& process) { put_pid(&process); }
};

template <size_t Size> void set_text(std::array<char, Size>& field, const char* text)
{
    copy_text(field.data(), text, Size);
}

} // namespace cmxx

namespace cmxx::cma {

/// Whoever asks for a dump.
struct Reader {
    u32 uid;
    bool is_administrator;
};

/// A process, a kernel module or nobody. It keeps neither of those alive.
struct Party {
    using Kind = abi::Owner::Kind;

    static Party of(task_struct& task)
    {
        Party party{Ref<pid>::adopt(process_of(&task)), uid_of(&task), Kind::process};
        set_text(party.name, name_of_task(&task));
        return party;
    }

    static Party of(const rdma_restrack_entry& resource)
    {
        if (task_struct* task = resource.task)
            return of(*task);
        Party party;
        if (resource.kern_name) {
            party.kind = Kind::kernel;
            set_text(party.name, resource.kern_name);
        }
        return party;
    }

    bool is(const Party& other) const
    {
        return process.get() == other.process.get() &&
               __builtin_memcmp(name.data(), other.name.data(), name.size()) == 0;
    }

    bool answers_to(const Reader& reader) const
    {
        return reader.is_administrator || (kind == Kind::process && uid == reader.uid);
    }

    /// In the reader's own context, whose namespaces give the numbers.
    abi::Owner shown_to(const Reader& reader) const
    {
        if (kind != Kind::process)
            return {.pid = 0, .uid = 0, .kind = kind, .name = name};
        abi::Owner owner{.pid = 0, .uid = uid_as_seen_here(uid), .kind = kind, .name = {}};
        if (answers_to(reader)) {
            owner.pid = pid_vnr(process.get());
            owner.name = name;
        }
        return owner;
    }

    Ref<pid> process;
    /// The real one, as the kernel numbers it.
    u32 uid = 0;
    Kind kind = Kind::nobody;
    decltype(abi::Owner::name) name{};
};

} // namespace cmxx::cma
