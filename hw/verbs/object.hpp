// SPDX-License-Identifier: GPL-2.0
/// How the driver's objects meet ib_core's, and a process's requests.
#pragma once

#include <new>

#include "kernel/linux.hpp"

namespace cmxx::hermon::verbs {

/// ib_core allocates its objects with room behind them for the driver's. A T lives in that room.
template <class T, class Core> class Extension : public Pinned {
public:
    static constexpr size_t joint_size() { return sizeof(Core) + sizeof(T); }

    static T& of(Core* core)
    {
        static_assert(alignof(T) <= alignof(Core));
        return *reinterpret_cast<T*>(core + 1);
    }

    Core& core() { return reinterpret_cast<Core*>(static_cast<T*>(this))[-1]; }

    /// Builds a T and calls its `open`. T's destructor must cope with an open that failed midway.
    template <class... Arguments> static int create(Core* core, Arguments... arguments)
    {
        T* made = new (&of(core)) T;
        const Result<> opened = made->open(arguments...);
        if (!opened)
            made->~T();
        return opened.status();
    }

    template <class... Unused> static int destroy(Core* core, Unused...)
    {
        of(core).~T();
        return 0;
    }

private:
    friend T;
    Extension() = default;
};

/// Turns a method into an entry of ib_device_ops.
template <class T, auto Method>
inline constexpr auto verb =
    [](auto* core, auto... arguments) { return (T::of(core).*Method)(arguments...).status(); };

/// A work request of the wider type that its opcode or its QP implies.
template <class Wide> const Wide& widen(const ib_send_wr& request)
{
    static_assert(__builtin_offsetof(Wide, wr) == 0);
    return reinterpret_cast<const Wide&>(request);
}

/// EINVAL if the value does not fit the field.
Result<> set_exactly(auto& field, u32 value)
{
    field = value;
    return require(field == value, EINVAL);
}

/// The driver's part of a process's command.
template <class T> Result<T> read_request(ib_udata& user)
{
    T request{};
    TRY(require(user.inlen >= sizeof request, EINVAL));
    TRY(check(ib_copy_from_udata(&request, &user, sizeof request)));
    return request;
}

/// The driver's part of the answer.
template <class T> Result<> write_response(ib_udata& user, const T& response)
{
    static_assert(std::has_unique_object_representations_v<T>, "padding would leak");
    TRY(require(user.outlen >= sizeof response, EINVAL));
    return check(ib_copy_to_udata(&user, const_cast<T*>(&response), sizeof response));
}

} // namespace cmxx::hermon::verbs
