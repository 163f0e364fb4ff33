// SPDX-License-Identifier: GPL-2.0
#include "channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "tools/cmxx/error.hpp"

namespace cmxx::ucm {

static_assert(static_cast<int>(Command::join_mcast) == RDMA_USER_CM_CMD_JOIN_MCAST);

const char* name_of(Command command)
{
    static constexpr std::array names{
        "create_id",  "destroy_id", "bind_ip",    "resolve_ip",   "resolve_route", "query_route",
        "connect",    "listen",     "accept",     "reject",       "disconnect",    "init_qp_attr",
        "get_event",  "get_option", "set_option", "notify",       "join_ip_mcast", "leave_mcast",
        "migrate_id", "query",      "bind",       "resolve_addr", "join_mcast",    "unknown"};
    return names.at(static_cast<size_t>(std::min(command, Command::unknown)));
}

const char* name_of(EventKind kind)
{
    static constexpr std::array names{
        "ADDR_RESOLVED",     "ADDR_ERROR",       "ROUTE_RESOLVED", "ROUTE_ERROR",
        "CONNECT_REQUEST",   "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
        "REJECTED",          "ESTABLISHED",      "DISCONNECTED",   "DEVICE_REMOVAL",
        "MULTICAST_JOIN",    "MULTICAST_ERROR",  "ADDR_CHANGE",    "TIMEWAIT_EXIT",
        "ADDRINFO_RESOLVED", "ADDRINFO_ERROR",   "USER",           "INTERNAL"};
    return names.at(static_cast<size_t>(kind));
}

std::string outcome_text(int error)
{
    const char* name = error ? strerrorname_np(error) : "ok";
    return name ? name : fmt::format("errno-{}", error);
}

uint8_t* forbidden_page()
{
    static uint8_t* const page = [] {
        const size_t size = getpagesize();
        auto* pair =
            static_cast<uint8_t*>(mmap(nullptr, 2 * size, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        check(mprotect(pair, size, PROT_READ | PROT_WRITE), "mapping a page");
        return pair + size;
    }();
    return page;
}

void settle()
{
    static const int load = [] {
        const sched_param no_priority{};
        check(sched_setscheduler(0, SCHED_IDLE, &no_priority), "lowering the priority");
        return open("/proc/loadavg", O_RDONLY);
    }();
    // The fourth field starts with the number of runnable tasks, which includes this one.
    for (;; sched_yield()) {
        std::array<char, 64> text{};
        check(pread(load, text.data(), text.size() - 1, 0), "reading /proc/loadavg");
        if (strstr(text.data(), " 1/"))
            return;
    }
}

std::vector<uint8_t> frame(Command command, Bytes body, size_t response_size)
{
    const rdma_ucm_cmd_hdr header{static_cast<uint32_t>(command),
                                  static_cast<uint16_t>(body.size()),
                                  static_cast<uint16_t>(response_size)};
    std::vector<uint8_t> bytes(sizeof(header) + body.size());
    memcpy(bytes.data(), &header, sizeof(header));
    memcpy(&bytes[sizeof(header)], body.data(), body.size());
    return bytes;
}

Channel::Channel() : descriptor_(open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC))
{
    check(descriptor_, "opening /dev/infiniband/rdma_cm");
}

Channel::~Channel()
{
    close(descriptor_);
}

void Channel::reopen() const
{
    check(dup3(Channel().descriptor_, descriptor_, O_CLOEXEC), "replacing a channel");
}

int Channel::write(const void* bytes, size_t size) const
{
    const ssize_t written = ::write(descriptor_, bytes, size);
    if (written >= 0 && static_cast<size_t>(written) != size)
        fail("a write of {} bytes returned {}", size, written);
    return written < 0 ? errno : 0;
}

bool Channel::await_event(int timeout_ms) const
{
    pollfd readable{descriptor_, POLLIN, 0};
    return poll(&readable, 1, timeout_ms) == 1;
}

std::optional<Event> Channel::read_event() const
{
    Event event{};
    const int error = ask(Command::get_event, rdma_ucm_get_event{}, event);
    if (error && error != EAGAIN)
        fail("reading an event: {}", outcome_text(error));
    return error ? std::nullopt : std::optional(event);
}

rdma_ucm_bind bind_command(uint32_t id, const Address& local)
{
    rdma_ucm_bind command{.id = id, .addr_size = local.size()};
    local.copy_to(command.addr);
    return command;
}

rdma_ucm_resolve_addr resolve_command(uint32_t id, const Address& remote, const Address& local)
{
    rdma_ucm_resolve_addr command{id, resolve_timeout_ms, local.size(), remote.size()};
    local.copy_to(command.src_addr);
    remote.copy_to(command.dst_addr);
    return command;
}

rdma_ucm_join_mcast join_command(uint32_t id, uint64_t uid, const Address& group)
{
    rdma_ucm_join_mcast command{.uid = uid, .id = id, .addr_size = group.size()};
    group.copy_to(command.addr);
    return command;
}

} // namespace cmxx::ucm
