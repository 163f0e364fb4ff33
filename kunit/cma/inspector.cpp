// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/inspector.hpp"

namespace cmxx::test {

Dump::Dump(abi::Command command, net& space)
{
    if (!EXPECT_EQ(netlink_open(&space, NETLINK_GENERIC, &socket_), 0))
        return;
    ask(GENL_ID_CTRL, 0, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME,
        bytes_at(abi::family_name, sizeof(abi::family_name)));
    if (const Bytes family = next_attribute(CTRL_ATTR_FAMILY_ID); EXPECT_EQ(family.size(), 2))
        ask(*reinterpret_cast<const u16*>(family.data()), NLM_F_DUMP, number(command), 0, {});
}

Dump::~Dump()
{
    if (socket_)
        netlink_close(socket_);
}

void Dump::ask(u16 family, u16 flags, u8 command, u16 attribute, Bytes value)
{
    struct Request {
        nlmsghdr header;
        genlmsghdr generic;
        nlattr attribute;
        std::array<u8, 8> value;
    };
    const u32 size = value.empty() ? __builtin_offsetof(Request, attribute) : sizeof(Request);
    Request request{{size, family, static_cast<u16>(NLM_F_REQUEST | flags), 0, 0},
                    {command, abi::family_version, 0},
                    {static_cast<u16>(sizeof(nlattr) + value.size()), attribute},
                    {}};
    EXPECT(copy_into(request.value, value));
    EXPECT_EQ(netlink_send(socket_, &request, size), size);
}

Bytes Dump::next_attribute(u16 type)
{
    if (unread_.empty()) {
        auto& buffer = buffers_->received;
        const int size = socket_ ? netlink_poll(socket_, buffer.data(), buffer.size()) : 0;
        if (!EXPECT(size > 0))
            return {};
        unread_ = bytes_at(buffer.data(), size);
    }
    const auto& header = *reinterpret_cast<const nlmsghdr*>(unread_.data());
    Bytes rest = unread_.first(header.nlmsg_len).subspan(sizeof(header) + sizeof(genlmsghdr));
    unread_ = unread_.subspan(header.nlmsg_len);
    if (!EXPECT(header.nlmsg_type != NLMSG_ERROR) || header.nlmsg_type == NLMSG_DONE)
        return {};
    while (!rest.empty()) {
        const auto& attribute = *reinterpret_cast<const nlattr*>(rest.data());
        if (attribute.nla_type == type)
            return rest.first(attribute.nla_len).subspan(sizeof(attribute));
        rest = rest.subspan(round_up<size_t>(attribute.nla_len, NLA_ALIGNTO));
    }
    return {};
}

abi::Id listed(u16 port, bool passive, net& space)
{
    Dump dump(abi::Command::ids, space);
    while (const auto* id = dump.next<abi::Id>())
        if (id->local.port == port && id->passive == passive)
            return *id;
    return {};
}

abi::Failure latest(Cause cause, net& space)
{
    abi::Failure found{};
    Dump dump(abi::Command::failures, space);
    while (const auto* failure = dump.next<abi::Failure>())
        if (failure->cause == cause && (!found.count || failure->last_ago < found.last_ago))
            found = *failure;
    return found;
}

abi::Statistics::Traffic traffic_on(abi::Transport transport)
{
    Dump dump(abi::Command::statistics);
    while (const auto* statistics = dump.next<abi::Statistics>())
        if (statistics->transport == transport)
            return statistics->traffic;
    EXPECT(false);
    return {};
}

Blames::Counts Blames::count()
{
    Counts counts{};
    for (net* space : {&init_net, &far_network()}) {
        Dump dump(abi::Command::statistics, *space);
        while (const auto* statistics = dump.next<abi::Statistics>())
            for (size_t cause = 0; cause < counts.size(); ++cause)
                counts[cause] += statistics->failures[cause];
    }
    return counts;
}

bool Blames::come_to_be_as_seen()
{
    Counts now{};
    const bool same = eventually([&] {
        now = count();
        return __builtin_memcmp(now.data(), seen_.data(), sizeof(now)) == 0;
    });
    for (size_t cause = 0; cause < now.size(); ++cause) {
        const Note note("cause", cause);
        EXPECT_EQ(now[cause], seen_[cause]);
    }
    seen_ = now;
    return same;
}

} // namespace cmxx::test
