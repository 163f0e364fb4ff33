// SPDX-License-Identifier: GPL-2.0
/// iw_cm's port mapper, with a daemon that says anything at any time.
#include "cma/iwarp/portmap/inbox.hpp"
#include "tools/fuzz/kernel/core.hpp"

struct sk_buff {
    std::vector<cmxx::u8> bytes;
    size_t room;
};

struct netlink_callback {
    const nlmsghdr* request;
};

namespace cmxx::fuzz {
namespace {

using namespace iwarp;

enum class Action : u8 { message, map, unmap, request, work, wait, fail, count };

/// The addresses of an id, and what else is chosen for it.
struct Ends {
    Endpoint local;
    Endpoint remote;
    u16 is_active;
    u16 binds_port_itself;
};

/// rdma_cm gives iw_cm only IP addresses.
__kernel_sockaddr_storage address_of(const Endpoint& endpoint, u16 family)
{
    __kernel_sockaddr_storage raw{};
    Address::of(raw).family = family == AF_INET ? AF_INET : AF_INET6;
    endpoint.apply_to(raw);
    return raw;
}

/// What Linux would hold for the port mapper.
struct Linux {
    const rdma_nl_cbs* operations = nullptr;
    work_struct* queued = nullptr;
    void (*work)(work_struct*) = nullptr;
    const completion* completed = nullptr;
} linux_side;

class Bench {
public:
    explicit Bench(const Script& script) : rest_(script)
    {
        inbox_.open(mapper_);
        current = this;
    }

    ~Bench()
    {
        while (!mappings_.empty())
            unmap();
        work();
    }

    void play()
    {
        while (!rest_.empty())
            run(next());
    }

    /// While a question is open. Returns whether the daemon had anything to say.
    bool hear_daemon()
    {
        if (rest_.empty() || rest_.front().action<Action>() != Action::message)
            return false;
        receive(next().body);
        return true;
    }

    static inline Bench* current = nullptr;
    unsigned refused = 0;
    unsigned translated = 0;

private:
    const Step& next() { return std::exchange(rest_, rest_.subspan(1)).front(); }

    void run(const Step& step)
    {
        Reader reader(step.body);
        switch (step.action<Action>()) {
        case Action::message:
            return receive(step.body);
        case Action::map:
            return map(reader.take<Ends>());
        case Action::unmap:
            return unmap();
        case Action::request:
            return identify(reader.take<Ends>());
        case Action::work:
            return work();
        case Action::wait:
            kernel.jiffies += u64{reader.take<u8>()} * HZ;
            break;
        default:
            kernel.failing_call = reader.take<u8>();
        }
    }

    /// ib_core checks the length and the operation.
    void receive(std::vector<u8> packet)
    {
        if (packet.size() < sizeof(nlmsghdr))
            return;
        auto& header = *reinterpret_cast<nlmsghdr*>(packet.data());
        header.nlmsg_len = packet.size();
        const rdma_nl_cbs& entry =
            linux_side.operations[u16(header.nlmsg_type - IWPM_FIRST_TYPE) % RDMA_NL_IWPM_NUM_OPS];
        if (!entry.dump)
            return;
        insist(entry.flags & RDMA_NL_ADMIN_PERM, "only an administrator speaks for the daemon");

        const auto before = std::bit_cast<u64>(mapper_.daemon.contact());
        netlink_callback call{&header};
        const int status = entry.dump(nullptr, &call);
        const Contact contact = mapper_.daemon.contact();
        refused += status != 0;
        insist(one_of(-status, 0, EINVAL, ENOMEM, ECONNREFUSED), "the verdict is an errno");
        insist(status != -EINVAL || std::bit_cast<u64>(contact) == before,
               "a malformed message does not change who the daemon is");
        insist(!contact.reachable() || (contact.version >= IWPM_UABI_VERSION_MIN &&
                                        contact.version <= IWPM_UABI_VERSION),
               "the agreed version is one that we speak");
    }

    void map(const Ends& ends)
    {
        device_.iw_driver_flags = ends.binds_port_itself ? IW_F_NO_PORT_MAP : 0;
        iw_cm_id id{.device = &device_,
                    .local_addr = address_of(ends.local, ends.local.family),
                    .remote_addr = address_of(ends.remote, ends.local.family)};
        auto mapping = mapper_.map(id, ends.is_active ? Side::active : Side::passive);
        if (!mapping)
            return;
        const Endpoint local = Endpoint::of(id.local_addr);
        const bool same = Endpoint::of(id.m_local_addr) == local &&
                          Endpoint::of(id.m_remote_addr) == Endpoint::of(id.remote_addr);
        insist(Endpoint::of(id.m_local_addr).family == local.family &&
                   Endpoint::of(id.m_remote_addr).family == local.family,
               "a mapping keeps the family");
        insist(id.mapped == bool{*mapping} && (id.mapped || same),
               "only an id with a mapping has other addresses");
        translated += !same;
        if (*mapping)
            mappings_.push_back(mapping.take());
        if (!ends.is_active)
            listener_ = id;
    }

    void unmap()
    {
        if (mappings_.empty())
            return;
        mapper_.unmap(std::move(mappings_.back()));
        mappings_.pop_back();
    }

    void identify(const Ends& ends)
    {
        if (!listener_.device)
            return;
        const u16 family = Address::of(listener_.local_addr).family;
        iw_cm_id request{.m_local_addr = address_of(ends.local, family),
                         .m_remote_addr = address_of(ends.remote, family)};
        mapper_.identify(request, listener_);
        insist(Address::of(request.local_addr).family == family &&
                   Address::of(request.remote_addr).family == family,
               "a request keeps its family");
        translated += Endpoint::of(request.remote_addr) != Endpoint::of(request.m_remote_addr);
    }

    static void work()
    {
        if (work_struct* queued = std::exchange(linux_side.queued, nullptr))
            linux_side.work(queued);
    }

    std::span<const Step> rest_;
    ib_device device_{};
    WorkQueue queue_;
    PortMapper mapper_{queue_};
    Inbox inbox_;
    std::vector<Box<Mapping>> mappings_;
    iw_cm_id listener_{};
};

int consume(sk_buff* packet)
{
    const Bytes bytes = packet->bytes;
    insist(Reader(bytes).take<nlmsghdr>().nlmsg_len == bytes.size() &&
               Fields::parse(bytes.subspan(sizeof(nlmsghdr))),
           "what goes to the daemon is well-formed");
    deallocate(packet);
    return kernel.fails_now() ? -ECONNREFUSED : 0;
}

/// Our encoder has no room for the daemon's longest messages, so it writes a field at a time.
Step from_daemon(int operation, const auto&... fields)
{
    Step step{Action::message, {Message(operation, 1).bytes()}};
    u16 position = 0;
    const auto append = [&](const auto& field) {
        Message one(operation, 1);
        if constexpr (std::is_array_v<std::remove_reference_t<decltype(field)>>)
            one.add(field, IWPM_ULIBNAME_SIZE);
        else
            one.add(field);
        Reader reader(one.bytes().subspan(sizeof(nlmsghdr)));
        const nlattr head{reader.take<nlattr>().nla_len, ++position};
        step = {Action::message, {step.body, bytes_of(head), reader.rest()}};
    };
    (append(fields), ...);
    return step;
}

/// A listener and a connection, under a daemon that then starts again.
Script conversation(u16 family, u16 version)
{
    const auto at = [&](u32 host, u16 port) {
        Address address = Address::any(family);
        address.set_host(Gid::of_ipv4(host));
        address.ip_port = port;
        return address;
    };
    const Address local = at(0x0a000001, 7000);
    const Address remote = at(0x0a000002, 7001);
    const Address mapped_local = at(0x0a000001, 40000);
    const Address mapped_remote = at(0x0a000002, 40001);
    const Ends listener{Endpoint::of(local), {}, 0, 0};
    const Ends client{Endpoint::of(local), Endpoint::of(remote), 1, 0};
    const Ends request{Endpoint::of(mapped_local), Endpoint::of(mapped_remote), 0, 0};
    const u16 success = 0;
    return {
        from_daemon(RDMA_NL_IWPM_HELLO, version),
        {Action::map, {bytes_of(listener)}},
        from_daemon(RDMA_NL_IWPM_REG_PID, 2U, "fuzz0", protocol_name, version, success),
        from_daemon(RDMA_NL_IWPM_ADD_MAPPING, 3U, local, mapped_local, success),
        {Action::map, {bytes_of(client)}},
        from_daemon(RDMA_NL_IWPM_QUERY_MAPPING, 4U, local, remote, mapped_local, mapped_remote,
                    success),
        from_daemon(RDMA_NL_IWPM_REMOTE_INFO, 0U, local, remote, mapped_local, mapped_remote,
                    success),
        {Action::request, {bytes_of(request)}},
        from_daemon(RDMA_NL_IWPM_MAPINFO, protocol_name, version),
        {Action::work, {}},
        from_daemon(RDMA_NL_IWPM_MAPINFO_NUM, 7U, 2U, 2U),
        {Action::unmap, {}},
        from_daemon(RDMA_NL_IWPM_HANDLE_ERR, 8U, u16{1}),
    };
}

} // namespace

void play(const Script& script)
{
    Bench(script).play();
    kernel.expect_nothing_held();
}

std::vector<Script> seeds()
{
    std::vector<Script> all;
    for (const u16 family : {AF_INET, AF_INET6}) {
        for (const u16 version : {IWPM_UABI_VERSION_MIN, IWPM_UABI_VERSION}) {
            Bench bench(all.emplace_back(conversation(family, version)));
            bench.play();
            insist(bench.refused == 0 && bench.translated == 3, "a seed is a whole conversation");
        }
    }
    return all;
}

} // namespace cmxx::fuzz

using namespace cmxx;
using namespace cmxx::fuzz;

net init_net;

void rdma_nl_register(unsigned, const rdma_nl_cbs* operations)
{
    linux_side.operations = operations;
}

void rdma_nl_unregister(unsigned)
{
    linux_side = {};
}

const nlmsghdr* netlink_request(netlink_callback* call)
{
    return call->request;
}

unsigned netlink_sender(netlink_callback* call)
{
    return call->request->nlmsg_pid;
}

sk_buff* nlmsg_new(size_t payload, unsigned flags)
{
    return allocate<sk_buff>(flags, sk_buff{{}, sizeof(nlmsghdr) + payload});
}

void* skb_put_data(sk_buff* packet, const void* data, unsigned size)
{
    insist(packet->bytes.size() + size <= packet->room, "a message fits its packet");
    const Bytes bytes = bytes_at(data, size);
    return &*packet->bytes.insert(packet->bytes.end(), bytes.begin(), bytes.end());
}

bool rdma_nl_chk_listeners(unsigned)
{
    return !kernel.fails_now();
}

int rdma_nl_multicast(net*, sk_buff* packet, unsigned, unsigned)
{
    return consume(packet);
}

int rdma_nl_unicast(net*, sk_buff* packet, unsigned)
{
    return consume(packet);
}

int rdma_nl_unicast_wait(net*, sk_buff* packet, unsigned)
{
    kernel.expect_may_sleep();
    return consume(packet);
}

const char* ib_device_name(ib_device*)
{
    return "fuzz0";
}

void init_completion(completion*)
{
    linux_side.completed = nullptr;
}

void complete(completion* done)
{
    linux_side.completed = done;
}

long wait_for_completion_killable_timeout(completion* done, unsigned long)
{
    kernel.expect_may_sleep();
    while (linux_side.completed != done && Bench::current->hear_daemon()) {
    }
    return linux_side.completed == done;
}

void init_work(work_struct*, void (*run)(work_struct*))
{
    linux_side.work = run;
}

bool queue_work(workqueue_struct*, work_struct* work)
{
    return !std::exchange(linux_side.queued, work);
}

void destroy_workqueue(workqueue_struct*) {}
