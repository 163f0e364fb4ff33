// SPDX-License-Identifier: GPL-2.0
/// The commands of a walk that concern ids, their addresses and their groups.
#include "walk.hpp"

#include <unistd.h>

namespace cmxx::ucm {

Address Walk::local_address(const Id& id)
{
    const uint16_t port = dice_.among(ports_);
    if (dice_.chance(8))
        return Address::infiniband("::", id.port_space, port);
    return Address::ip(dice_.pick({host::own, host::own, host::own_second, host::own6,
                                   host::link_local, "0.0.0.0", "0.0.0.0", "::", "::"}),
                       port);
}

/// Mostly where an id of the same kind listens.
Address Walk::remote_address(const Id& id)
{
    std::vector<Address> served;
    for (const Id& other : ids_)
        if (other.stage == Stage::listening && other.port_space == id.port_space)
            served.push_back(other.local);
    if (dice_.chance(15))
        return odd_address();
    const Address target =
        served.empty() || dice_.chance(8) ? local_address(id) : dice_.among(served);
    if (!target.is_wildcard_or_loopback())
        return target;
    const sa_family_t family = id.local.family ?: target.family;
    const bool ipv4 = family == AF_INET || (!id.local.family && dice_.chance(25));
    return Address::ip(ipv4 ? dice_.pick({host::own, host::own_second})
                            : dice_.pick({host::own6, host::link_local}),
                       target.port());
}

Address Walk::odd_address()
{
    const uint16_t port = dice_.among(ports_);
    if (dice_.chance(25)) {
        const char* gid = dice_.pick({"::", "::1", host::own, host::link_local, host::silent6});
        Address made = Address::infiniband(
            gid, dice_.pick<uint16_t>({RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, 0}), port);
        made.ib.sib_sid_mask = htobe64(dice_.pick({~0ULL, ~0ULL, 0xffffULL, ~0xffffULL, 0ULL}));
        return made;
    }
    Address made = Address::ip(
        dice_.pick({"0.0.0.0", "127.0.0.1", "127.1.2.3", "::", "::1", "::ffff:192.0.2.1",
                    host::silent, host::silent6, host::behind_gateway, host::without_device,
                    host::unroutable, host::unroutable6, host::link_local, host::own6}),
        port);
    if (made.family == AF_INET6 && dice_.chance(40))
        made.v6.sin6_scope_id = dice_.pick({0, 1, 999});
    if (dice_.chance(8))
        made.family = dice_.pick({AF_UNSPEC, AF_UNIX, AF_PACKET});
    return made;
}

void Walk::create()
{
    Id id{{++last_name_, 0}, dice_.below(channels_.size())};
    id.port_space = dice_.pick<uint16_t>({RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB});
    id.qp_type = dice_.pick<uint8_t>(
        {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, 0});
    if (!ids_.empty() && dice_.chance(70)) {
        const auto listener = std::ranges::find(ids_, Stage::listening, &Id::stage);
        const Id& model =
            listener != ids_.end() && dice_.chance(60) ? *listener : dice_.among(ids_);
        id.port_space = model.port_space;
        if (model.qp_type == IBV_QPT_XRC_RECV)
            id.qp_type = IBV_QPT_XRC_SEND;
        else if (model.qp_type)
            id.qp_type = model.qp_type;
    }
    if (dice_.chance(6)) {
        id.port_space = dice_.pick<uint16_t>({RDMA_PS_IPOIB, RDMA_PS_IB, 0});
        id.qp_type = dice_.word();
    }
    // Without a uid it gets no events.
    const rdma_ucm_create_id command{dice_.chance(2) ? 0 : id.name, 0, id.port_space, id.qp_type};
    const Reply reply = issue(id, Command::create_id, command,
                              fmt::format("ps {:#x} qp {} uid {} channel {}", id.port_space,
                                          id.qp_type, command.uid, id.channel),
                              sizeof(uint32_t));
    if (!reply)
        return;
    id.handle = reply.response.number;
    if (reply.flaw == Flaw::other_channel)
        id.channel = (id.channel + 1) % channels_.size();
    if (id.port_space != RDMA_PS_IB)
        id.qp_type = id.port_space == RDMA_PS_TCP ? IBV_QPT_RC : IBV_QPT_UD;
    if (!command.uid)
        id.stage = Stage::finished;
    ids_.push_back(id);
}

void Walk::destroy(Id& id)
{
    if (would_block(id))
        return;
    const Reply reply = issue(id, Command::destroy_id, rdma_ucm_destroy_id{}, "", sizeof(uint32_t));
    if (reply)
        transcript_.note(fmt::format("  read {}", reply.response.number - id.timewait_exits));
    if (!reply.took_effect()) {
        if (careful_)
            fail("cannot destroy #{}:\n{}", id.name, transcript_.text());
        return;
    }
    // Only at once are its handles sure to be stale: Linux soon uses them again.
    if (dice_.chance(30)) {
        (this->*dice_.pick({&Walk::query, &Walk::leave, &Walk::notify}))(id);
        ++coverage_["stale_handle"];
    }
    ids_.remove_if([&](const Id& each) { return &each == &id; });
}

void Walk::discard(Id& id)
{
    const bool was_careful = std::exchange(careful_, true);
    destroy(id);
    careful_ = was_careful;
}

void Walk::migrate(Id& id)
{
    // Deliberate: requests-follow-listener.
    const bool was_careful = std::exchange(careful_, true);
    if (id.stage == Stage::listening)
        read_events(id.channel);
    careful_ = was_careful;

    size_t to = dice_.below(channels_.size());
    const std::array<int, 4> sources{channels_[id.channel].descriptor(),
                                     channels_[(id.channel + 1) % channels_.size()].descriptor(),
                                     STDERR_FILENO, 999};
    const size_t source = dice_.chance(80) ? 0 : dice_.below(sources.size());
    const rdma_ucm_migrate_id command{.fd = static_cast<uint32_t>(sources[source])};
    const Reply reply =
        issue(to, id, Command::migrate_id, command, fmt::format("source {} to {}", source, to),
              {sizeof(command), sizeof(uint32_t)});
    if (reply)
        transcript_.note(fmt::format("  read {}", reply.response.number - id.timewait_exits));
    if (reply.flaw == Flaw::other_channel)
        to = (to + 1) % channels_.size();
    if (reply.took_effect())
        id.channel = to;
}

void Walk::bind(Id& id, const Address& address)
{
    Address local = address;
    if (local.family == AF_INET6 && dice_.chance(20))
        local.v6.sin6_flowinfo = dice_.word();
    rdma_ucm_bind_ip older{};
    local.copy_to(older.addr);
    rdma_ucm_bind newer = bind_command(0, local);
    if (dice_.chance(4))
        dice_.chance(50) ? ++newer.reserved : --newer.addr_size;
    const Reply reply = dice_.chance(40) ? issue(id, Command::bind_ip, older, local.text())
                                         : issue(id, Command::bind, newer, local.text());
    if (reply) {
        id.local = local;
        id.stage = Stage::bound;
    } else {
        after_failed_bind(id, reply.error);
    }
}

/// Deliberate: failed-bind-leaves-no-trace. A second try stays on the same interface.
void Walk::after_failed_bind(Id& id, int error)
{
    if (id.local.family)
        return;
    const Address again = Address::ip(host::own);
    if (error == EADDRINUSE && issue(id, Command::bind, bind_command(0, again), again.text())) {
        id.local = again;
        id.stage = Stage::bound;
    } else {
        discard(id);
    }
}

void Walk::resolve(Id& id)
{
    // Deliberate: failed-resolve-leaves-no-trace. A second try has the same destination.
    const bool may_be_tied = id.remote.family && id.local.is_wildcard_or_loopback();
    const Address remote = may_be_tied ? id.remote : remote_address(id);
    // Deliberate: loopback.
    if (queue_pairs_.is_iwarp() && remote.is_wildcard_or_loopback())
        return;
    Address local{};
    if (dice_.chance(25)) {
        local = dice_.chance(85) ? local_address(id) : odd_address();
        if (local.family != remote.family && dice_.chance(85))
            local = {};
    }
    // Deliberate: scope-is-honoured.
    if ((id.local.family || local.family) && IN6_IS_ADDR_LINKLOCAL(&remote.v6.sin6_addr) &&
        remote.family == AF_INET6 && remote.v6.sin6_scope_id != host::interface_index)
        return;
    rdma_ucm_resolve_ip older{.timeout_ms = resolve_timeout_ms};
    local.copy_to(older.src_addr);
    remote.copy_to(older.dst_addr);
    rdma_ucm_resolve_addr newer = resolve_command(0, remote, local);
    if (dice_.chance(4))
        dice_.chance(50) ? ++newer.reserved : ++*dice_.pick({&newer.src_size, &newer.dst_size});
    const std::string details = fmt::format("{} from {}", remote.text(), local.text());
    const Reply reply = dice_.chance(40) ? issue(id, Command::resolve_ip, older, details)
                                         : issue(id, Command::resolve_addr, newer, details);
    if (!reply) {
        // Deliberate: failed-resolve-leaves-no-trace.
        if (id.local.family && id.local.family != remote.family &&
            (id.stage <= Stage::resolving || id.stage == Stage::finished))
            discard(id);
        else
            after_failed_bind(id, reply.error);
        return;
    }
    if (!id.local.family)
        id.local = local.family ? local : Address::any(remote.family);
    id.remote = remote;
    id.stage = Stage::resolving;
}

void Walk::listen(Id& id)
{
    // Deliberate: full-backlog. These are never reached.
    const uint32_t backlog = dice_.pick({0U, 100U, 5000U, ~0U});
    if (!issue(id, Command::listen, rdma_ucm_listen{0, backlog}, std::to_string(backlog))) {
        if (id.stage == Stage::bound && dice_.chance(50))
            id.stage = Stage::finished;
        return;
    }
    if (!id.local.family)
        id.local = Address::ip("0.0.0.0");
    id.stage = id.local.port() ? Stage::listening : Stage::finished;
}

void Walk::join(Id& id)
{
    const Address group =
        dice_.chance(85)
            ? Address::ip(dice_.pick({"239.1.1.1", "239.1.1.2", "224.0.0.9", "ff0e::1"}))
            : odd_address();
    const uint32_t name = ++last_name_;
    rdma_ucm_join_ip_mcast older{.uid = name};
    group.copy_to(older.addr);
    rdma_ucm_join_mcast newer = join_command(0, name, group);
    newer.join_flags = dice_.pick({0, 0, 0, 1, 1, 1, 2});
    newer.addr_size += dice_.chance(4);
    const std::string details =
        fmt::format("{} flags {} as #{}", group.text(), newer.join_flags, name);
    const Reply reply = dice_.chance(40)
                            ? issue(id, Command::join_ip_mcast, older, details, sizeof(uint32_t))
                            : issue(id, Command::join_mcast, newer, details, sizeof(uint32_t));
    if (reply)
        id.groups.push_back({name, reply.response.number});
}

void Walk::leave(Id& id)
{
    const Named group = id.groups.empty() ? Named{0, 1U << 30} : dice_.among(id.groups);
    const rdma_ucm_destroy_id command{};
    const Reply reply = issue(id.channel, group, Command::leave_mcast, command, "",
                              {sizeof(command), sizeof(uint32_t)});
    if (reply)
        transcript_.note(fmt::format("  read {}", reply.response.number));
    if (reply.took_effect())
        std::erase_if(id.groups, [&](const Named& each) { return each.name == group.name; });
}

} // namespace cmxx::ucm
