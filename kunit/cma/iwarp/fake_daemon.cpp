// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/iwarp/fake_daemon.hpp"

namespace cmxx::test {

void Body::put(u16 type, Bytes value)
{
    const nlattr head{static_cast<u16>(sizeof(head) + value.size()), type};
    EXPECT(copy_into(std::span(data).subspan(size), bytes_at(&head, sizeof(head))));
    EXPECT(copy_into(std::span(data).subspan(size + sizeof(head)), value));
    size += (head.nla_len + 3) & ~3;
}

Result<Box<FakeDaemon>> FakeDaemon::start()
{
    auto daemon = TRY(Box<FakeDaemon>::make(GFP_KERNEL));
    TRY(check(netlink_open(&init_net, NETLINK_RDMA, &daemon->socket_)));
    // A new port each time, as a new process would have.
    static constinit u32 port = 0x10000000;
    sockaddr_nl address{AF_NETLINK, 0, ++port, 1 << (RDMA_NL_GROUP_IWPM - 1)};
    TRY(check(netlink_bind_to(daemon->socket_, &address)));
    return daemon;
}

void FakeDaemon::stop()
{
    if (socket_)
        netlink_close(std::exchange(socket_, nullptr));
}

bool FakeDaemon::poll(Packet& packet)
{
    return netlink_poll(socket_, &packet, sizeof(packet)) > 0;
}

int FakeDaemon::send_bytes(int operation, Bytes attributes)
{
    sent_.header = {static_cast<u32>(sizeof(nlmsghdr) + attributes.size()),
                    static_cast<u16>(RDMA_NL_IWCM << 10 | operation), NLM_F_REQUEST, ++sequence_,
                    0};
    EXPECT(copy_into(sent_.payload, attributes));
    EXPECT_EQ(netlink_send(socket_, &sent_, sent_.header.nlmsg_len), sent_.header.nlmsg_len);

    // The kernel handles a message within the send, so the verdict has been queued.
    while (poll(sent_)) {
        if (one_of(sent_.header.nlmsg_type, NLMSG_DONE, NLMSG_ERROR)) {
            int verdict = 0;
            __builtin_memcpy(&verdict, sent_.payload.data(), sizeof(verdict));
            return verdict;
        }
        EXPECT(early_count_ - early_taken_ < early_.size());
        early_[early_count_++ % early_.size()] = sent_;
    }
    return -ENOENT;
}

bool FakeDaemon::receive(int operation)
{
    if (early_taken_ < early_count_)
        received_ = early_[early_taken_++ % early_.size()];
    else if (!EXPECT(eventually([this] { return poll(received_); })))
        return false;
    return EXPECT_EQ(received_.header.nlmsg_type, RDMA_NL_IWCM << 10 | operation);
}

bool FakeDaemon::hears_nothing()
{
    let_work_run();
    return early_taken_ == early_count_ && !poll(received_);
}

Bytes FakeDaemon::attributes() const
{
    return bytes_at(received_.payload.data(), received_.header.nlmsg_len - sizeof(nlmsghdr));
}

void FakeDaemon::greet(u16 version)
{
    EXPECT_EQ(send(RDMA_NL_IWPM_HELLO, version), 0);
    expect(RDMA_NL_IWPM_HELLO, min(version, IWPM_UABI_VERSION));
}

int FakeDaemon::accept_registration(u16 version)
{
    return send(RDMA_NL_IWPM_REG_PID, their_sequence(), Text<6>{"fake0"}, protocol, version,
                u16{0});
}

} // namespace cmxx::test
