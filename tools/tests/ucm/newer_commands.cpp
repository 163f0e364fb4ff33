// SPDX-License-Identifier: GPL-2.0
/// Scenarios for the commands that came with Linux 6.18, which Debian 12's headers lack.
#include <fstream>

#include "programs.hpp"
#include "stage.hpp"

namespace cmxx::ucm {
namespace {

constexpr Command resolve_service_command{23};
constexpr Command write_event_command{24};
constexpr uint32_t services_option = 3;

struct ServiceRecord {
    std::array<uint8_t, 26> service;
    uint16_t reserved;
    std::array<uint8_t, 20> lease_and_key;
    std::array<char, 64> name;
    std::array<uint8_t, 64> data;
};

struct Services {
    uint32_t count;
    uint32_t reserved;
    std::array<ServiceRecord, 3> records;
};

int write_event(const Endpoint& id, EventKind kind, int status = 0, uint64_t argument = 0)
{
    const struct {
        uint32_t id, reserved;
        EventKind kind;
        int status;
        uint64_t argument;
        std::array<uint8_t, sizeof(Event::param)> rest;
    } command{id.handle, 0, kind, status, argument};
    return id.channel->send(write_event_command, command);
}

/// By name if there is one.
int resolve_service(const Endpoint& id, std::string_view name, uint64_t number = 0)
{
    struct {
        uint32_t id, reserved;
        uint64_t number;
        std::array<char, 64> name;
        uint32_t flags, also_reserved;
    } command{.id = id.handle, .number = number, .flags = name.empty() ? 1U : 2U};
    // What follows the name's end must not matter.
    command.name.fill('?');
    command.name.at(name.copy(command.name.data(), command.name.size())) = 0;
    return id.channel->send(resolve_service_command, command);
}

int query_services(const Endpoint& id, auto& response)
{
    return id.channel->ask(Command::query,
                           rdma_ucm_query{.id = id.handle, .option = services_option}, response);
}

void show_services(const Endpoint& id)
{
    Services services{};
    must(query_services(id, services));
    fmt::print("{}:", services.count);
    for (const ServiceRecord& record : services.records)
        if (record.name[0])
            fmt::print(" {}{}", record.name.data(), record.reserved ? "!" : "");
    fmt::print("\n");
}

void show_answer(const char* what, const Channel& channel)
{
    constexpr int patience_ms = 60'000;
    channel.await_event(patience_ms);
    show_events(what, channel);
}

Endpoint bound_to_card(const Channel& channel, uint16_t own_port = 0)
{
    std::string gid;
    std::ifstream("/sys/class/infiniband/mlx4_0/ports/1/gids/0") >> gid;
    Endpoint id{&channel};
    const rdma_ucm_create_id command{.uid = Endpoint::uid, .ps = RDMA_PS_IB, .qp_type = 2};
    must(channel.ask(Command::create_id, command, id.handle));
    must(id.bind(Address::infiniband(gid.c_str(), RDMA_PS_IB, own_port)));
    return id;
}

} // namespace

void own_events()
{
    const Channel channel;
    Endpoint id = create(channel);
    show("user", write_event(id, EventKind::user, -7, 0x1122334455667788));
    show("internal", write_event(id, EventKind::internal, 0, 2));
    show("established", write_event(id, EventKind::established));
    show("no such id", write_event({&channel, id.handle + 1}, EventKind::user));
    Endpoint nameless{&channel};
    must(channel.ask(Command::create_id, rdma_ucm_create_id{.ps = RDMA_PS_TCP}, nameless.handle));
    show("no uid", write_event(nameless, EventKind::user));
    for (const Event& event : read_all(channel)) {
        uint64_t argument = 0;
        memcpy(&argument, &event.param, sizeof(argument));
        if (event.id != id.handle || event.uid != Endpoint::uid)
            fail("the event is for another id");
        fmt::print("{} {} {:#x}\n", name_of(kind_of(event)), static_cast<int>(event.status),
                   argument);
    }

    const Channel other;
    must(write_event(id, EventKind::user, 1));
    must(id.migrate(other));
    show_events("migrated", other);
    show_events("left behind", channel);

    must(write_event(id, EventKind::user));
    uint32_t read = 0;
    must(other.ask(Command::destroy_id, rdma_ucm_destroy_id{.id = id.handle}, read));
    fmt::print("read before the destroy: {}\n", read);
    show_events("after it", other);
}

void many_own_events()
{
    const Channel channel;
    const Channel other;
    Endpoint id = create(channel);
    int written = 0;
    while (written < 100'000 && write_event(id, EventKind::user) == 0)
        ++written;
    fmt::print("written: {}\n", written);
    must(id.migrate(other));
    show("after migrating", write_event(id, EventKind::user));
    read_all(other);
    show("after reading", write_event(id, EventKind::user));
}

void no_services()
{
    const Channel channel;
    const Endpoint id = create(channel);
    show("unbound", resolve_service(id, "echo"));
    must(id.bind(server_address));
    show("bound", resolve_service(id, "echo"));
    Services services{};
    show("records", query_services(id, services));
    show("no room", query_services(id, services.count));
    must(id.resolve(server_address));
    show_events("resolve", channel);
    show("resolved", resolve_service(id, "echo"));
}

void services()
{
    const Channel server;
    must(bound_to_card(server, port).listen());

    const Channel channel;
    const Endpoint client = bound_to_card(channel);
    must(resolve_service(client, "nobody"));
    show_answer("unknown", channel);
    must(resolve_service(client, "echo"));
    show_answer("by name", channel);
    show("again", resolve_service(client, "echo"));
    show_services(client);
    must(client.resolve_route());
    show_answer("route", channel);
    must(client.connect(1));
    show_answer("listener", server);

    const Endpoint by_number = bound_to_card(channel);
    must(resolve_service(by_number, "", 0x5002));
    show_answer("by number", channel);
    show_services(by_number);

    const Endpoint several = bound_to_card(channel);
    must(resolve_service(several, "crowd"));
    show_answer("several", channel);
    show_services(several);
}

void silent_administrator()
{
    const Channel channel;
    const Endpoint impatient = bound_to_card(channel);
    must(resolve_service(impatient, "echo"));
    show("destroy while asking", impatient.destroy());
    must(resolve_service(bound_to_card(channel), "echo"));
    show_answer("unanswered", channel);
}

} // namespace cmxx::ucm
