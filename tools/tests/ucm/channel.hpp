// SPDX-License-Identifier: GPL-2.0
/// An open /dev/infiniband/rdma_cm, without librdmacm in the way.
#pragma once

#include "address.hpp"
#include "command.hpp"

#include <rdma/rdma_user_cm.h>

#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace cmxx::ucm {

enum class EventKind : uint32_t {
    addr_resolved,
    addr_error,
    route_resolved,
    route_error,
    connect_request,
    connect_response,
    connect_error,
    unreachable,
    rejected,
    established,
    disconnected,
    device_removal,
    multicast_join,
    multicast_error,
    addr_change,
    timewait_exit,
    addrinfo_resolved,
    addrinfo_error,
    user,
    internal,
};

using Event = rdma_ucm_event_resp;
using Bytes = std::span<const uint8_t>;

const char* name_of(Command command);
const char* name_of(EventKind kind);
/// "ok", or the errno's name.
std::string outcome_text(int error);

inline EventKind kind_of(const Event& event)
{
    return static_cast<EventKind>(event.event);
}

Bytes bytes_of(const auto& object)
{
    return {reinterpret_cast<const uint8_t*>(&object), sizeof(object)};
}

inline uint64_t pointer_to(const void* object)
{
    return reinterpret_cast<uintptr_t>(object);
}

/// The first byte of a page that cannot be touched. The page before it can.
uint8_t* forbidden_page();

/// Returns once the kernel has no work left but timers. The guest must have one CPU.
void settle();

/// A header and what follows it.
std::vector<uint8_t> frame(Command command, Bytes body, size_t response_size);

class Channel {
public:
    /// Hears how each well-formed command went.
    using Observer = std::function<void(Command, int error)>;

    /// Reading an event does not block.
    Channel();
    explicit Channel(Observer observer) : Channel() { observer_ = std::move(observer); }
    Channel(const Channel&) = delete;
    ~Channel();

    /// Closes the file, and opens another under the same descriptor.
    void reopen() const;
    int descriptor() const { return descriptor_; }

    // These return zero or an errno.

    int write(const void* bytes, size_t size) const;

    int send(Command command, const auto& body, size_t response_size = 0) const
    {
        const auto bytes = frame(command, bytes_of(body), response_size);
        const int error = write(bytes.data(), bytes.size());
        if (observer_)
            observer_(command, error);
        return error;
    }

    int ask(Command command, auto body, auto& response) const
    {
        body.response = pointer_to(&response);
        return send(command, body, sizeof(response));
    }

    bool await_event(int timeout_ms) const;
    std::optional<Event> read_event() const;

private:
    int descriptor_;
    Observer observer_;
};

rdma_ucm_bind bind_command(uint32_t id, const Address& local);
rdma_ucm_resolve_addr resolve_command(uint32_t id, const Address& remote,
                                      const Address& local = {});
rdma_ucm_join_mcast join_command(uint32_t id, uint64_t uid, const Address& group);

constexpr uint32_t resolve_timeout_ms = 2000;

} // namespace cmxx::ucm
