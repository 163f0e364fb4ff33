// SPDX-License-Identifier: GPL-2.0
// Connecting through descriptor files, without the connection manager.
#include "text.hpp"
#include "transfer/descriptor_files.hpp"
#include "transfer/file.hpp"
#include "transfer/greeter.hpp"
#include "transfer/link.hpp"
#include "transfer/random.hpp"

#include <poll.h>

namespace cmxx::transfer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int round_ms = 50;
// In the encodings of IBA 9.7.6.1.3 and 9.7.5.2.8.
constexpr std::uint8_t half_second_ack_timeout = 17;
constexpr std::uint8_t short_rnr_delay = 12;

Port port_for_descriptors(const Options& options)
{
    Port port = std::move(usable_ports(options).front());
    if (is_iwarp(port.device.get())) {
        fail("{} is an iWARP device, and iWARP connects only through the connection manager: "
             "use --server-addr instead of descriptor files",
             port.device_name());
    }
    return port;
}

void modify(const QueuePair& queue_pair, ibv_qp_attr attributes, ibv_qp_state state, int given)
{
    attributes.qp_state = state;
    check_verb(ibv_modify_qp(queue_pair.get(), &attributes, IBV_QP_STATE | given),
               "cannot connect a queue pair");
}

/// Both sides offer their files at once, and each may get the other's at any time afterwards.
class Rendezvous {
public:
    Rendezvous(const Options& options, const Port& port, Link& link)
        : options_(options), port_(port), link_(link), greeter_(port, link.endpoint->domain())
    {
        local_.run = mine_.run;
        local_.gid = std::to_array(port.gid.raw);
        local_.lid = port.is_infiniband() ? port.attributes.lid : 0;
        local_.mtu = 128U << port.attributes.active_mtu;
        local_.first_packet = random_number() & 0xff'ffff;
        local_.greeter = greeter_.number();
        while (local_.queue_pairs.size() < mine_.connections)
            local_.queue_pairs.push_back(add_queue_pair());
    }

    void run()
    {
        std::optional<OfferedFile> resource;
        if (responds(mine_.role)) {
            resource.emplace(resource_file_.path(),
                             ResourceDescriptor{mine_.run, link_.endpoint->ring().window()}.text());
        }
        const OfferedFile offered(local_path_, local_.text());
        note(fmt::format("give the peer '{}'{}; waiting for its '{}'{}", local_path_,
                         and_resource(responds(mine_.role)), remote_file_.path(),
                         and_resource(needs_window())));

        while (!connected_ || !peer_connected_) {
            stop_if_requested();
            if (!peer_answered_) {
                if (offered.was_replaced())
                    fail("'{}' was overwritten: are one side's paths swapped?", local_path_);
                remote_file_.look([&](const std::string& text) { take_remote(text); });
            } else if (needs_window() && !link_.window) {
                resource_file_.look([&](const std::string& text) { take_resource(text); },
                                    std::chrono::seconds(options_.timeout_seconds));
            } else if (!connected_) {
                connect_queue_pairs();
            }
            greet();
            pause();
            while (const auto heard = greeter_.receive())
                hear(*heard);
        }
    }

private:
    [[nodiscard]] bool needs_window() const { return responds(partner_of(mine_.role)); }

    [[nodiscard]] std::string and_resource(bool wanted) const
    {
        return wanted ? fmt::format(" and '{}'", resource_file_.path()) : "";
    }

    std::uint32_t add_queue_pair()
    {
        ibv_qp_init_attr wanted = link_.endpoint->queue_pair_attributes();
        const QueuePair& queue_pair = link_.queue_pairs.emplace_back(
            check(ibv_create_qp(link_.endpoint->domain(), &wanted), "cannot create a queue pair"));
        ibv_qp_attr attributes = {};
        attributes.port_num = port_.number;
        attributes.qp_access_flags = remote_rights(mine_.role);
        modify(queue_pair, attributes, IBV_QPS_INIT,
               IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
        link_.endpoint->add_lane(queue_pair.get());
        return queue_pair->qp_num;
    }

    void take_remote(const std::string& text)
    {
        ConnectionDescriptor remote = ConnectionDescriptor::parse(text);
        if (remote.run == mine_.run)
            throw BadDescriptor("is this side's own descriptor, not the peer's: they are swapped");
        if ((remote.lid != 0) != port_.is_infiniband())
            throw BadDescriptor("is for another kind of network: InfiniBand cannot reach RoCE");
        if (remote.run != remote_.run)
            silent_since_ = Clock::now();
        remote_ = std::move(remote);
    }

    void take_resource(const std::string& text)
    {
        const ResourceDescriptor resource = ResourceDescriptor::parse(text);
        if (resource.run != remote_.run) {
            throw BadDescriptor(
                fmt::format("is stale: it is not from the same run as '{}'", remote_file_.path()),
                true);
        }
        link_.window = resource.window;
    }

    [[nodiscard]] bool knows_remote() const { return !remote_.queue_pairs.empty(); }

    [[nodiscard]] Greeting greeting_for(std::uint64_t run, bool wants_answer) const
    {
        Greeting greeting = mine_;
        greeting.peer_run = run;
        greeting.wants_answer = wants_answer;
        greeting.connected = connected_ && run == remote_.run;
        return greeting;
    }

    void greet()
    {
        // While this side is stopped, as by Ctrl-Z, it is not the peer that is silent.
        const auto now = Clock::now();
        if (now - std::exchange(last_round_, now) > std::chrono::seconds(2))
            silent_since_ = now;
        if (!knows_remote())
            return;
        if (Clock::now() - silent_since_ > std::chrono::seconds(options_.timeout_seconds)) {
            if (peer_answered_)
                fail("{}", silence_of(options_.timeout_seconds));
            fail("'{}' is stale: the run that wrote it has ended or is out of reach, and gave no "
                 "answer in {} s",
                 remote_file_.path(), options_.timeout_seconds);
        }
        greeter_.send(greeting_for(remote_.run, true), path_between(port_, remote_),
                      remote_.greeter);
    }

    /// The peer's last datagram may be lost, but its hello says as much.
    void pause()
    {
        pollfd hello = {.fd = link_.endpoint->wakeup_file(), .events = POLLIN, .revents = 0};
        if (poll(&hello, connected_ ? 1 : 0, round_ms) > 0)
            peer_connected_ = true;
    }

    void hear(const Greeter::Heard& heard)
    {
        const Greeting& theirs = heard.greeting;
        if (theirs.peer_run != mine_.run)
            return;
        if (theirs.wants_answer && heard.way_back)
            greeter_.send(greeting_for(theirs.run, false), *heard.way_back, heard.queue_pair);
        if (const auto conflict = mine_.conflict_with(theirs))
            fail("{}", *conflict);
        if (knows_remote() && theirs.run == remote_.run) {
            silent_since_ = Clock::now();
            peer_answered_ = true;
            peer_connected_ |= theirs.connected;
        }
    }

    void connect_queue_pairs()
    {
        require_of_peer(remote_.queue_pairs.size() == mine_.connections,
                        "a descriptor for another number of connections");
        ibv_qp_attr attributes = {};
        attributes.ah_attr = path_between(port_, remote_);
        attributes.path_mtu =
            static_cast<ibv_mtu>(std::countr_zero(std::min(local_.mtu, remote_.mtu) / 128));
        attributes.rq_psn = remote_.first_packet;
        attributes.sq_psn = local_.first_packet;
        attributes.max_dest_rd_atomic = attributes.max_rd_atomic = reads_in_flight;
        attributes.min_rnr_timer = short_rnr_delay;
        attributes.timeout = half_second_ack_timeout;
        attributes.retry_cnt = attributes.rnr_retry = most_retries;
        for (unsigned number = 0; number < mine_.connections; ++number) {
            attributes.dest_qp_num = remote_.queue_pairs[number];
            modify(link_.queue_pairs[number], attributes, IBV_QPS_RTR,
                   IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
            modify(link_.queue_pairs[number], attributes, IBV_QPS_RTS,
                   IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                       IBV_QP_MAX_QP_RD_ATOMIC);
        }
        connected_ = true;
    }

    const Options& options_;
    const Port& port_;
    Link& link_;
    Greeter greeter_;
    Greeting mine_ = new_greeting(options_);
    std::string local_path_ = options_.local_descriptor.value_or("");
    AwaitedFile remote_file_{options_.remote_descriptor.value_or("")};
    AwaitedFile resource_file_{options_.resource_descriptor.value_or("")};
    ConnectionDescriptor local_;
    ConnectionDescriptor remote_;
    Clock::time_point silent_since_;
    Clock::time_point last_round_;
    bool peer_answered_ = false;
    bool connected_ = false;
    bool peer_connected_ = false;
};

} // namespace

Link connect_by_descriptors(const Options& options, GpuMemory* gpu)
{
    Port port = port_for_descriptors(options);
    Link link;
    link.endpoint = std::make_unique<Endpoint>(port.device.get(), options.role(),
                                               options.connections.value_or(1), gpu);
    Rendezvous(options, port, link).run();
    link.device = std::move(port.device);
    return link;
}

} // namespace cmxx::transfer
