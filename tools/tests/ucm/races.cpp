// SPDX-License-Identifier: GPL-2.0
/// Threads that use, move and destroy each other's ids. Most commands may fail; the kernel's own
/// checkers are the judge, and the counts show that there was something to judge.
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "arena.hpp"
#include "programs.hpp"

namespace cmxx::ucm {
namespace {

constexpr unsigned thread_count = 4;
constexpr uint32_t roomy_backlog = 64;

// These are as in kunit/stress/tenant.cpp, so that each side reaches the other.
constexpr uint16_t first_port = 9100;
constexpr uint8_t from_program = 'P';
constexpr uint8_t from_kernel = 'K';

class Racer {
public:
    Racer(Arena& arena, uint32_t seed) : arena_(arena), dice_(seed) {}

    [[noreturn]] void play()
    {
        for (;;) {
            const Channel& channel = arena_.polled_channel(dice_);
            if (dice_.chance(85) && react(channel))
                continue;
            const uint32_t choice = dice_.below(100);
            if (choice < 20)
                start();
            else if (choice < 60)
                disturb();
            else
                channel.await_event(static_cast<int>(dice_.below(10)));
        }
    }

    [[noreturn]] void serve_blocking_channel()
    {
        for (;;)
            react(arena_.blocking_channel());
    }

    /// Each id is the last thing that keeps its network namespace.
    [[noreturn]] void leave_namespaces_behind()
    {
        const int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
        check(home, "opening the namespace");
        for (;;) {
            const auto started = std::chrono::steady_clock::now();
            Endpoint id{&arena_.polled_channel(dice_)};
            check(unshare(CLONE_NEWNET), "making a namespace");
            const int error = id.create(dice_.pick({RDMA_PS_TCP, RDMA_PS_UDP}));
            if (!error && !id.listen(roomy_backlog))
                arena_.count("listen in a namespace");
            check(setns(home, CLONE_NEWNET), "leaving a namespace");
            if (!error)
                arena_.share(dice_, id);
            // Namespaces are dear, and a slow machine would do little else.
            std::this_thread::sleep_for(std::chrono::seconds(1) +
                                        10 * (std::chrono::steady_clock::now() - started));
        }
    }

private:
    uint16_t any_port() { return first_port + dice_.below(2); }
    Address own(uint16_t port) { return Address::ip(dice_.among(arena_.addresses).c_str(), port); }

    void start()
    {
        arena_.qps.age();
        Endpoint id{&dice_.among(arena_.channels)};
        const bool is_datagram = dice_.chance(25);
        if (id.create(is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP))
            return;
        arena_.share(dice_, id);
        if (dice_.chance(30))
            listen(id);
        else if (is_datagram && dice_.chance(50))
            bind(id, own(0)) ?: join(id);
        else
            resolve(id);
    }

    int bind(const Endpoint& id, const Address& local)
    {
        if (dice_.chance(50))
            return id.bind(local);
        rdma_ucm_bind_ip command{.id = id.handle};
        local.copy_to(command.addr);
        return id.channel->send(Command::bind_ip, command);
    }

    void listen(const Endpoint& id)
    {
        if (dice_.chance(20))
            set_option(id, RDMA_OPTION_ID_REUSEADDR, 1);
        const Address wildcard = Address::ip(dice_.pick({"::", "0.0.0.0"}), any_port());
        if (!bind(id, dice_.chance(40) ? wildcard : own(any_port())))
            id.listen(backlog_for(id));
    }

    /// siw forgets a connection that overflows the backlog, and frees the listener when that ends.
    uint32_t backlog_for(const Endpoint& id)
    {
        const std::optional<int> device = device_of(id);
        return device && !arena_.qps.is_iwarp(*device) ? 1 + dice_.below(4) : roomy_backlog;
    }

    void resolve(const Endpoint& id)
    {
        // This shortens the timewait on RoCE.
        set_option(id, RDMA_OPTION_ID_ACK_TIMEOUT, uint8_t{8});
        const Address remote = own(any_port());
        rdma_ucm_resolve_ip command{.id = id.handle, .timeout_ms = resolve_timeout_ms};
        remote.copy_to(command.dst_addr);
        dice_.chance(50) ? id.resolve(remote) : id.channel->send(Command::resolve_ip, command);
    }

    int join(const Endpoint& id)
    {
        const Address address = Address::ip(dice_.pick({"239.1.1.1", "239.1.1.2", "ff0e::1"}));
        rdma_ucm_join_ip_mcast command{.uid = Endpoint::uid, .id = id.handle};
        address.copy_to(command.addr);
        uint32_t group = 0;
        const int error = dice_.chance(50)
                              ? id.join(address, Endpoint::uid, group)
                              : id.channel->ask(Command::join_ip_mcast, command, group);
        if (!error)
            arena_.latest_group = group;
        return error;
    }

    static int set_option(const Endpoint& id, uint32_t option, const auto& value,
                          uint32_t level = RDMA_OPTION_ID)
    {
        return id.channel->send(
            Command::set_option,
            rdma_ucm_set_option{pointer_to(&value), id.handle, level, option, sizeof(value)});
    }

    /// The index of its device.
    static std::optional<int> device_of(const Endpoint& id)
    {
        rdma_ucm_query_route_resp route{};
        id.channel->ask(Command::query_route, rdma_ucm_query{.id = id.handle}, route);
        return route.node_guid ? std::optional<int>(route.ibdev_index) : std::nullopt;
    }

    /// The IB CM takes any QP number. A few are in use already, which makes connections stale.
    void shake_hands(const Endpoint& id, Command command)
    {
        const std::optional<int> device = device_of(id);
        const IwarpQps::Qp qp = device ? arena_.qps.fresh(*device) : nullptr;
        const uint32_t invented = 0x100000 + dice_.below(dice_.chance(5) ? 2 : 0x700000);
        const rdma_ucm_conn_param parameters{.qp_num = qp ? qp->qp_num : invented,
                                             .private_data = {from_program},
                                             .private_data_len =
                                                 static_cast<uint8_t>(dice_.below(57)),
                                             .valid = 1};
        const int error =
            command == Command::connect
                ? id.channel->send(command, rdma_ucm_connect{parameters, id.handle})
                : id.channel->send(command, rdma_ucm_accept{Endpoint::uid, parameters, id.handle});
        if (qp && !error && command == Command::accept)
            arena_.count("accept on iWARP");
    }

    /// Returns whether there was an event.
    bool react(const Channel& channel)
    {
        const std::optional<Event> event = channel.read_event();
        if (!event)
            return false;
        arena_.count(name_of(kind_of(*event)));
        const Endpoint id{&channel, event->id};
        switch (kind_of(*event)) {
        case EventKind::addr_resolved:
            id.resolve_route();
            break;
        case EventKind::route_resolved:
            shake_hands(id, Command::connect);
            break;
        case EventKind::connect_request:
            answer_request(id, *event);
            break;
        case EventKind::connect_response:
            if (dice_.chance(90))
                id.accept();
            break;
        case EventKind::multicast_join:
            if (dice_.chance(50))
                id.leave(event->id);
            break;
        case EventKind::established:
        case EventKind::disconnected:
            if (dice_.chance(60))
                id.disconnect();
            break;
        default:
            break;
        }
        return true;
    }

    void answer_request(const Endpoint& id, const Event& request)
    {
        if (request.param.conn.private_data[0] == from_kernel)
            arena_.count("request of the kernel");
        arena_.share(dice_, id);
        if (dice_.chance(15)) {
            id.reject();
        } else if (dice_.chance(95)) {
            shake_hands(id, Command::accept);
            if (dice_.chance(15))
                notify(id);
        }
    }

    static void notify(const Endpoint& id)
    {
        id.channel->send(Command::notify, rdma_ucm_notify{id.handle, IBV_EVENT_COMM_EST});
    }

    /// Gives `id` the path of another.
    void borrow_path(const Endpoint& id)
    {
        struct {
            uint32_t count;
            uint32_t reserved;
            ib_path_rec_data first;
        } paths{};
        if (const auto other = arena_.any_id(dice_))
            other->channel->ask(
                Command::query,
                rdma_ucm_query{.id = other->handle, .option = RDMA_USER_CM_QUERY_PATH}, paths);
        if (paths.count)
            set_option(id, RDMA_OPTION_IB_PATH, paths.first, RDMA_OPTION_IB);
    }

    /// Any command, on an id in any state.
    void disturb()
    {
        std::optional<Endpoint> id = arena_.any_id(dice_);
        if (!id)
            return;
        const Channel& channel = *id->channel;
        if (dice_.below(150) == 0 && &channel != &arena_.blocking_channel()) {
            channel.reopen();
            arena_.count("close");
        } else if (dice_.chance(25)) {
            id->migrate(dice_.among(arena_.channels));
        } else {
            misuse(*id, static_cast<Command>(dice_.below(static_cast<size_t>(Command::unknown))));
        }
    }

    void misuse(const Endpoint& id, Command command)
    {
        ib_uverbs_qp_attr attributes;
        rdma_ucm_query_addr_resp addresses;
        switch (command) {
        case Command::bind:
        case Command::bind_ip:
            bind(id, own(any_port()));
            break;
        case Command::resolve_addr:
        case Command::resolve_ip:
            resolve(id);
            break;
        case Command::resolve_route:
            dice_.chance(50) ? borrow_path(id) : void(id.resolve_route());
            break;
        case Command::connect:
        case Command::accept:
            shake_hands(id, command);
            break;
        case Command::listen:
            id.listen(backlog_for(id));
            break;
        case Command::reject:
            id.reject();
            break;
        case Command::disconnect:
            id.disconnect();
            break;
        case Command::init_qp_attr:
            id.channel->ask(command, rdma_ucm_init_qp_attr{0, id.handle, 1 + dice_.below(3)},
                            attributes);
            break;
        case Command::get_option:
            id.channel->send(command, rdma_ucm_set_option{.id = id.handle});
            break;
        case Command::set_option:
            dice_.chance(50) ? set_option(id, RDMA_OPTION_ID_TOS, uint8_t{32})
                             : set_option(id, RDMA_OPTION_ID_AFONLY, dice_.below(2));
            break;
        case Command::notify:
            notify(id);
            break;
        case Command::join_mcast:
        case Command::join_ip_mcast:
            join(id);
            break;
        case Command::leave_mcast:
            id.leave(arena_.latest_group);
            break;
        case Command::query:
        case Command::query_route:
            id.channel->ask(Command::query, rdma_ucm_query{0, id.handle, dice_.below(3)},
                            addresses);
            break;
        default:
            id.destroy();
        }
    }

    Arena& arena_;
    Dice32 dice_;
};

} // namespace

void run_races(uint32_t seed, const std::vector<std::string>& addresses)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    check(sigprocmask(SIG_BLOCK, &signals, nullptr), "blocking signals");

    Arena arena(addresses);
    Dice32 seeds(seed);
    const auto spawn = [&](void (Racer::*role)()) {
        std::thread(role, Racer(arena, seeds.word())).detach();
    };
    for (unsigned index = 0; index < thread_count; ++index)
        spawn(&Racer::play);
    spawn(&Racer::serve_blocking_channel);
    spawn(&Racer::leave_namespaces_behind);

    int received = 0;
    sigwait(&signals, &received);
    arena.print_counts();
    fflush(stdout);
    // The threads end wherever they are.
    _exit(0);
}

} // namespace cmxx::ucm
