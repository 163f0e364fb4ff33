// SPDX-License-Identifier: GPL-2.0
/// Short stories that a walk cannot tell. The guest tests have what each should print.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include "programs.hpp"
#include "queue_pairs.hpp"
#include "stage.hpp"

namespace cmxx::ucm {
namespace {

struct Overloaded : Service {
    Overloaded() : Service(2)
    {
        for (uint32_t qp_number = 1; qp_number <= 5; ++qp_number)
            call(qp_number);
    }
};

void full_backlog()
{
    const Overloaded service;
    std::vector<uint32_t> callers;
    for (const Event& event : read_all(service.server))
        callers.push_back(event.param.conn.qp_num);
    fmt::print("requests: {}\n", fmt::join(callers, " "));
    show_events("clients", service.clients);
}

void full_backlog_closes()
{
    const Overloaded service;
    show("destroy", service.listener.destroy());
    fmt::print("answered: {}\n", read_all(service.clients).size());
}

void unread_request_is_hidden()
{
    const Service service;
    // Both stacks count upwards here.
    const Endpoint guess{&service.server, service.call().handle + 1};
    show("unread", guess.query());
    if (service.take_request().handle != guess.handle)
        fail("the request has another handle than the next");
    show("read", guess.query());
}

void requests_follow_listener()
{
    Service service;
    const Channel other;
    service.call();
    must(service.listener.migrate(other));
    show("accept", service.take_request().accept(accepting_qp));
    show_events("client", service.clients);
}

/// For a guest that has an iWARP device too, whose listener needs the TCP port.
void one_device_cannot_listen()
{
    const Address wildcard = Address::ip("0.0.0.0", port + 1);
    listen_with_tcp(wildcard);
    const Channel channel;
    const Endpoint listener = create(channel);
    must(listener.bind(wildcard));
    show("listen", listener.listen());
}

void failed_bind_leaves_no_trace()
{
    const Channel channel;
    const Endpoint id = create(channel);
    show("bind", id.bind(Address::ip(host::without_device)));
    must(id.resolve(Address::ip(host::silent, port)));
    show_events("resolve", channel);
}

void failed_resolve_leaves_no_trace()
{
    const Channel channel;
    const Endpoint id = create(channel);
    must(id.bind(server_address));
    show("resolve", id.resolve(Address::ip(host::own6, port)));
    show_destination(id);

    const Endpoint unbound = create(channel);
    must(unbound.resolve(Address::ip(host::without_device, port)));
    must(unbound.resolve(Address::ip(host::silent, port)));
    show_events("twice", channel);
}

void scope_is_honoured()
{
    const Channel channel;
    const Endpoint id = create(channel);
    must(id.bind(Address::ip("::")));
    Address on_lo = Address::ip(host::link_local, port);
    on_lo.v6.sin6_scope_id = 1;
    show("resolve", id.resolve(on_lo));
}

/// For a guest whose only device is an iWARP one.
void loopback()
{
    const Channel channel;
    show("resolve", create(channel).resolve(Address::ip("127.0.0.1", port)));
    show_events("events", channel);
}

/// For iWARP.
void failed_connect_keeps_destination()
{
    QueuePairs queue_pairs;
    const Channel channel;
    const int server = listen_with_tcp(server_address);
    const Endpoint client = call_server(channel, queue_pairs.fresh());
    must(close(server) ? errno : 0);
    show_events("client", channel);
    show_destination(client);
}

void migration_without_alternate()
{
    const Service service;
    const Endpoint client = service.call();
    must(service.take_request().accept(accepting_qp));
    only_event(service.clients, EventKind::connect_response);
    must(client.accept());
    show("notify",
         service.clients.send(Command::notify, rdma_ucm_notify{client.handle, IBV_EVENT_PATH_MIG}));
    must(client.disconnect());
    show_events("server", service.server);
}

/// Linux's modules take minutes to let this one end.
void withdrawn_request()
{
    const Service service;
    const Endpoint client = service.call();
    const Endpoint request = service.take_request();
    show("reject", client.reject());
    show("destroy", client.destroy());
    show("accept", request.accept(accepting_qp));
    show_events("server", service.server);
}

void fault_keeps_event()
{
    const Service service;
    service.call();
    show("read", service.server.send(Command::get_event,
                                     rdma_ucm_get_event{pointer_to(forbidden_page() - 100)},
                                     sizeof(Event)));
    show("accept", service.take_request().accept(accepting_qp));
}

void blocking_read()
{
    const Service service;
    check(fcntl(service.server.descriptor(), F_SETFL, 0), "making a channel block");
    struct sigaction without_restart{};
    without_restart.sa_handler = [](int) {};
    check(sigaction(SIGUSR1, &without_restart, nullptr), "catching a signal");
    Event event{};
    std::jthread reader([&] {
        for (const char* read : {"interrupted", "woken"})
            fmt::print(
                "{}: {}\n", read,
                outcome_text(service.server.ask(Command::get_event, rdma_ucm_get_event{}, event)));
    });
    settle();
    pthread_kill(reader.native_handle(), SIGUSR1);
    settle();
    // A sleeping reader must not hold up other commands.
    must(create(service.server).destroy());
    service.call();
    reader.join();
    fmt::print("event: {}\n", name_of(kind_of(event)));
}

void show_members_of_group()
{
    std::ifstream table("/proc/net/igmp");
    std::string word;
    while (table >> word && word != "010101EF") {
    }
    fmt::print("members: {}\n", table >> word ? word : "0");
}

void join_twice()
{
    const Channel channel;
    const Endpoint id = create(channel, RDMA_PS_UDP);
    must(id.bind(server_address));
    uint32_t first = 0;
    uint32_t second = 0;
    must(id.join(Address::ip("239.1.1.1"), 11, first));
    must(id.join(Address::ip("239.1.1.1"), 22, second));
    show_members_of_group();
    show("leave", id.leave(first));
    show("again", id.leave(first));
    show_members_of_group();
    fmt::print("event for: {}\n", only_event(channel, EventKind::multicast_join).uid);
    must(id.destroy());
    show_members_of_group();
}

void unprivileged()
{
    const Channel opened_as_root;
    settle();
    check(setuid(65534), "giving up privileges");
    show("root's channel", Endpoint{&opened_as_root}.create());
    const Channel channel;
    show("port 1023", create(channel).bind(Address::ip(host::own, 1023)));
    show("port 1023 of AF_IB", create(channel).bind(Address::infiniband("::", RDMA_PS_TCP, 1023)));
    show("port 1024", create(channel).bind(Address::ip(host::own, 1024)));
    show("any port", create(channel).bind(Address::ip(host::own)));
}

void privileged()
{
    const Channel channel;
    show("port 1023", create(channel).bind(Address::ip(host::own, 1023)));
}

/// Takes the guest's rxe0 with it.
void restless_neighbour()
{
    const auto move_to = [](int mac) {
        const std::string command = fmt::format(
            "ip neighbour replace {} dev net0 lladdr 02:00:00:00:01:0{}", host::silent, mac);
        must(system(command.c_str()) ? EIO : 0);
    };
    const Channel channel;
    move_to(0);
    const Endpoint id = create(channel);
    must(id.resolve(Address::ip(host::silent, port)));
    must(id.resolve_route());
    for (int mac = 1; mac <= 3; ++mac)
        move_to(mac);
    show_events("unread", channel);
}

void device_removal()
{
    const Service service;
    const Channel other;
    Endpoint member = create(other, RDMA_PS_UDP);
    const Endpoint unbound = create(other);
    uint32_t group = 0;
    must(member.bind(server_address));
    must(member.join(Address::ip("239.1.1.1"), 11, group));
    const Endpoint client = service.call();
    must(client.destroy());
    must(system("rdma link delete rxe0") ? EIO : 0);

    const std::vector<Event> events = read_all(service.server);
    show("unread request", Endpoint{&service.server, events.at(0).id}.accept(accepting_qp));
    fmt::print("listener: {}\n", name_of(kind_of(events.at(1))));
    show_events("member", other);
    show_members_of_group();
    show("query", member.query());
    show("leave", member.leave(group));
    show("migrate", member.migrate(service.server));
    show("destroy", member.destroy());
    show("unbound", unbound.query());
}

} // namespace

void run_scenario(const std::string& name)
{
    const std::map<std::string, void (*)()> scenarios{
        {"full-backlog", full_backlog},
        {"full-backlog-closes", full_backlog_closes},
        {"unread-request-is-hidden", unread_request_is_hidden},
        {"requests-follow-listener", requests_follow_listener},
        {"one-device-cannot-listen", one_device_cannot_listen},
        {"failed-bind-leaves-no-trace", failed_bind_leaves_no_trace},
        {"failed-resolve-leaves-no-trace", failed_resolve_leaves_no_trace},
        {"failed-connect-keeps-destination", failed_connect_keeps_destination},
        {"migration-without-alternate", migration_without_alternate},
        {"scope-is-honoured", scope_is_honoured},
        {"loopback", loopback},
        {"withdrawn-request", withdrawn_request},
        {"fault-keeps-event", fault_keeps_event},
        {"blocking-read", blocking_read},
        {"join-twice", join_twice},
        {"unprivileged", unprivileged},
        {"privileged", privileged},
        {"restless-neighbour", restless_neighbour},
        {"device-removal", device_removal},
        {"own-events", own_events},
        {"many-own-events", many_own_events},
        {"no-services", no_services},
        {"services", services},
        {"silent-administrator", silent_administrator},
    };
    const auto found = scenarios.find(name);
    if (found == scenarios.end())
        fail("there is no scenario {}", name);
    found->second();
}

} // namespace cmxx::ucm
