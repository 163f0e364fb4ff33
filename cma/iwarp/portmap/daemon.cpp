// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/portmap/daemon.hpp"

namespace cmxx::iwarp {
namespace {

/// As long as iwpmd itself waits for the peer's daemon.
constexpr unsigned long patience = 10UL * HZ;

/// Netlink consumes the packet, whether or not it can be sent.
Result<sk_buff*> packet_of(const Message& message)
{
    const Bytes bytes = message.bytes();
    sk_buff* packet = nlmsg_new(bytes.size() - sizeof(nlmsghdr), GFP_KERNEL);
    TRY(require(packet, ENOMEM));
    skb_put_data(packet, bytes.data(), bytes.size());
    return packet;
}

Result<> broadcast(const Message& message)
{
    TRY(require(rdma_nl_chk_listeners(RDMA_NL_GROUP_IWPM), ECONNREFUSED));
    sk_buff* packet = TRY(packet_of(message));
    return check(rdma_nl_multicast(&init_net, packet, RDMA_NL_GROUP_IWPM, GFP_KERNEL));
}

} // namespace

Result<Translation> Daemon::await(const Message& message, auto send)
{
    Question question{.hook = {}, .message = message};
    init_completion(&question.answered);
    questions_.lock()->push_back(question);
    const Result<> sent = send();
    if (sent && wait_for_completion_killable_timeout(&question.answered, patience) == 0)
        log_warning("port mapper", "no answer", -ETIMEDOUT);

    auto questions = questions_.lock();
    question.hook.unlink();
    TRY(sent);
    return question.answer;
}

Result<Contact> Daemon::enrol(ib_device& device)
{
    Contact known = contact();
    if (one_of(known.standing, Contact::Standing::unknown, Contact::Standing::announced))
        [[unlikely]] {
        Message message = compose_request(RDMA_NL_IWPM_REG_PID);
        message.add(device.iw_ifname, IWPM_IFNAME_SIZE)
            .add(ib_device_name(&device), IWPM_DEVNAME_SIZE)
            .add(protocol_name, IWPM_ULIBNAME_SIZE);
        // Anyone may join the group and stay silent, which must not delay every connection. An
        // answer that comes late still registers us.
        const Result<> answered = await(message, [&] { return broadcast(message); });
        if (!answered && answered.error().code != ENOMEM)
            forget(known);
        known = contact();
    }
    TRY(require(known.standing == Contact::Standing::registered, ECONNREFUSED));
    return known;
}

Message Daemon::compose_request(int operation)
{
    return compose(operation).add(last_heard_.load());
}

Result<> Daemon::tell(Contact contact, const Message& message)
{
    sk_buff* packet = TRY(packet_of(message));
    const int status = rdma_nl_unicast_wait(&init_net, packet, contact.netlink_port);
    if (status == -ECONNREFUSED)
        forget(contact);
    return check(status);
}

Result<> Daemon::reply(Contact contact, const Message& message)
{
    sk_buff* packet = TRY(packet_of(message));
    return check(rdma_nl_unicast(&init_net, packet, contact.netlink_port));
}

Result<Translation> Daemon::ask(Contact contact, const Message& message)
{
    return await(message, [&] { return tell(contact, message); });
}

Result<> Daemon::answer(int operation, u32 sequence, const Result<Translation>& answer)
{
    auto questions = questions_.lock();
    for (Question& question : *questions) {
        if (question.message.sequence() != sequence)
            continue;
        TRY(require(one_of(operation, any_operation, question.message.operation()), EINVAL));
        question.answer = answer;
        question.hook.unlink();
        complete(&question.answered);
        return {};
    }
    return Error{EINVAL};
}

/// Unless a daemon has been heard from since.
void Daemon::forget(Contact contact)
{
    contact_.replace(std::bit_cast<u64>(contact),
                     std::bit_cast<u64>(Contact{.standing = Contact::Standing::absent}));
}

} // namespace cmxx::iwarp
