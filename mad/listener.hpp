// SPDX-License-Identifier: GPL-2.0
/// Where requests go: the ids that listen, and the lobbies that hold requests for them.
#pragma once

#include "base/list.hpp"
#include "kernel/memory.hpp"
#include "kernel/table.hpp"

namespace cmxx::mad {

class Connection;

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

/// A request's place in a lobby.
struct Seat {
    ListHook hook;
    Ref<Connection> request;
    bool was_admitted = false;
};

} // namespace cmxx::mad

/// Requests that wait for room in a backlog, oldest first.
struct cmxx_lobby : cmxx::Counted<cmxx_lobby> {
public:
    /// Past this a request is dropped, and its sender has to retry.
    static constexpr cmxx::u32 capacity = 16384;

    enum class Seating : cmxx::u8 { seated, full, try_again };

    /// One that was admitted, only to find the room taken, gets its place at the front back.
    Seating seat(cmxx::mad::Seat& seat, cmxx::mad::Connection& request);
    /// Returns whether a request was waiting.
    bool admit();
    void close();

private:
    struct Queue {
        cmxx::List<cmxx::mad::Seat, &cmxx::mad::Seat::hook> seats;
        cmxx::u32 size = 0;
        /// Room appeared while a request that had been turned away was on its way here.
        bool missed = false;
        bool closed = false;
    };

    cmxx::Guarded<Queue> queue_{cmxx::lock_class<"ib_cm.lobby">};
};
