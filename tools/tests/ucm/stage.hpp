// SPDX-License-Identifier: GPL-2.0
/// What the scenarios are made of. Each step waits for the kernel to finish with it.
#pragma once

#include <fmt/format.h>

#include "endpoint.hpp"
#include "tools/cmxx/error.hpp"

namespace cmxx::ucm {

constexpr uint16_t port = 9000;
constexpr uint32_t accepting_qp = 0x100;
inline const Address server_address = Address::ip(host::own, port);

inline void must(int error)
{
    if (error)
        fail("a step failed: {}", outcome_text(error));
    settle();
}

inline void show(const char* what, int error)
{
    fmt::print("{}: {}\n", what, outcome_text(error));
    settle();
}

/// Reads until nothing more comes of it.
inline std::vector<Event> read_all(const Channel& channel)
{
    std::vector<Event> events;
    for (;;) {
        // Finding no event releases the packets that have been held back.
        if (!channel.await_event(0))
            settle();
        const std::optional<Event> event = channel.read_event();
        if (!event)
            return events;
        events.push_back(*event);
    }
}

inline void show_events(const char* whose, const Channel& channel)
{
    std::vector<std::string> names;
    for (const Event& event : read_all(channel))
        names.push_back(name_of(kind_of(event)) +
                        (event.status ? fmt::format(" {}", static_cast<int>(event.status)) : ""));
    fmt::print("{}: [{}]\n", whose, fmt::join(names, ", "));
}

inline void show_destination(const Endpoint& id)
{
    rdma_ucm_query_addr_resp response{};
    must(id.query(response));
    Address remote{};
    memcpy(&remote, &response.dst_addr, sizeof(remote));
    fmt::print("destination: {}\n", remote.text());
}

inline Event only_event(const Channel& channel, EventKind kind)
{
    const std::vector<Event> events = read_all(channel);
    if (events.size() != 1 || kind_of(events[0]) != kind)
        fail("wanted one {}, and got {} events", name_of(kind), events.size());
    return events[0];
}

inline Endpoint create(const Channel& channel, uint16_t port_space = RDMA_PS_TCP)
{
    Endpoint made{&channel};
    must(made.create(port_space));
    return made;
}

inline int listen_with_tcp(const Address& local)
{
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, reinterpret_cast<const sockaddr*>(&local), local.size()),
          "binding a socket");
    check(listen(listener, 1), "listening on a socket");
    return listener;
}

inline Endpoint call_server(const Channel& channel, uint32_t qp_number)
{
    const Endpoint client = create(channel);
    must(client.resolve(server_address));
    only_event(channel, EventKind::addr_resolved);
    must(client.resolve_route());
    only_event(channel, EventKind::route_resolved);
    must(client.connect(qp_number));
    return client;
}

/// A listener, and a channel for its clients.
struct Service {
    explicit Service(uint32_t backlog = 0)
    {
        must(listener.bind(server_address));
        must(listener.listen(backlog));
    }

    Endpoint call(uint32_t qp_number = 1) const { return call_server(clients, qp_number); }

    Endpoint take_request() const
    {
        return {listener.channel, only_event(*listener.channel, EventKind::connect_request).id};
    }

    Channel server;
    Channel clients;
    Endpoint listener = create(server);
};

} // namespace cmxx::ucm
