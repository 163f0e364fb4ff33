// SPDX-License-Identifier: GPL-2.0
/// The ids that listen.
#pragma once

#include "kernel/memory.hpp"
#include "kernel/table.hpp"

namespace cmxx::mad {

struct ServiceKey {
    bool operator==(const ServiceKey&) const = default;

    const ib_device* device;
    u64 service_id;
};

/// The part of a listening id that requests find.
class Listener : Pinned {
public:
    /// Keeps the listening id alive while a request is being offered to it.
    class [[nodiscard]] Visit : Pinned {
    public:
        explicit Visit(const ServiceKey& service);
        ~Visit();
        Listener* operator->() const { return listener_; }
        explicit operator bool() const { return listener_ != nullptr; }

    private:
        Listener* listener_ = nullptr;
    };

    Listener(ib_cm_id& id, bool prompt) : id_(id), prompt_(prompt) {}

    /// Returns the id that now listens. With `shareable` that may be an earlier one that has the
    /// same handler and no context.
    Result<ib_cm_id*> publish(u64 service_id, bool shareable);
    /// Returns whether that was the last user, and if so waits for the visits to end.
    bool withdraw();

    ServiceKey key() const { return {id_.device, id_.service_id}; }
    ib_cm_id& id() const { return id_; }
    bool is_prompt() const { return prompt_; }

    TableHook hook;

private:
    ib_cm_id& id_;
    bool prompt_;
    /// Under the table's lock.
    u32 users_ = 1;
    Gate visits_;
};

} // namespace cmxx::mad
