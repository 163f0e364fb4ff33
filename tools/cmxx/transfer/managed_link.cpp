// SPDX-License-Identifier: GPL-2.0
// Connecting through the connection manager.
#include "signals.hpp"
#include "text.hpp"
#include "transfer/addresses.hpp"
#include "transfer/file.hpp"
#include "transfer/link.hpp"

namespace cmxx::transfer {
namespace {

/// What is kept of an event. An id cannot be destroyed while it has one that is not acknowledged.
struct News {
    rdma_cm_event_type type;
    rdma_cm_id* id;
    std::optional<Greeting> greeting;
    std::string meaning;
};

/// Makes one connection after another, so both sides number them alike.
class Builder {
public:
    Builder(const Options& options, GpuMemory* gpu) : options_(options), gpu_(gpu)
    {
        link_.channel = std::make_unique<rdma::Channel>();
    }

    Link connect(const Route& route)
    {
        while (link_.ids.size() < mine_.connections) {
            rdma::Id id(*link_.channel, route.server.port_space());
            id.resolve_address(route.server, route.source ? &*route.source : nullptr);
            expect(RDMA_CM_EVENT_ADDR_RESOLVED);
            id.resolve_route();
            expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
            request(add(std::move(id)));
            if (!expect(RDMA_CM_EVENT_ESTABLISHED).greeting)
                fail("the program that listens there is not one of cmxx's transfers");
        }
        return std::move(link_);
    }

    Link accept(const std::vector<rdma::Address>& addresses)
    {
        std::vector<rdma::Id> listeners;
        listeners.reserve(addresses.size());
        for (const rdma::Address& address : addresses)
            listeners.push_back(listen_on(address));
        note(fmt::format("listening on port {} for 'cmxx {}'", options_.port(),
                         name_of(partner_of(mine_.role))));

        for (unsigned established = 0; established < mine_.connections;) {
            const News news = next(/*patient=*/link_.ids.empty());
            if (news.type == RDMA_CM_EVENT_CONNECT_REQUEST)
                answer(rdma::Id(news.id), news.greeting);
            else if (news.type == RDMA_CM_EVENT_ESTABLISHED)
                ++established;
            else
                fail("cannot accept the connection: {}", news.meaning);
        }
        link_.speaks_first = false;
        return std::move(link_);
    }

private:
    News next(bool patient)
    {
        // The first tick may come at once, so it does not count.
        for (unsigned ticks = 0; patient || ticks <= options_.timeout_seconds; ++ticks) {
            stop_if_requested();
            if (const rdma::Event event = link_.channel->next()) {
                const rdma_conn_param& sent = event->param.conn;
                const std::span bytes(static_cast<const char*>(sent.private_data),
                                      sent.private_data ? sent.private_data_len : 0);
                return {event->event, event->id, Greeting::decode(bytes), rdma::explain(*event)};
            }
        }
        fail("{}", silence_of(options_.timeout_seconds));
    }

    /// siw makes its TCP connection within the call, which a tick would break off.
    void request(const rdma::Id& id)
    {
        const Greeting::Bytes greeting = mine_.encode();
        rdma_conn_param chosen = parameters(greeting);
        start_ticking(options_.timeout_seconds);
        const int error = rdma_connect(id.raw(), &chosen) == 0 ? 0 : errno;
        start_ticking();
        stop_if_requested();
        if (error == EINTR)
            fail("{}", silence_of(options_.timeout_seconds));
        if (error != 0) {
            rdma_cm_event event = {};
            event.event =
                error == ECONNREFUSED ? RDMA_CM_EVENT_REJECTED : RDMA_CM_EVENT_UNREACHABLE;
            event.status = -error;
            fail("{}", rdma::explain(event));
        }
    }

    News expect(rdma_cm_event_type type)
    {
        News news = next(/*patient=*/false);
        if (const auto conflict =
                news.greeting ? mine_.conflict_with(*news.greeting) : std::nullopt)
            fail("{}", *conflict);
        if (news.type != type)
            fail("{}", news.meaning);
        return news;
    }

    rdma::Id listen_on(const rdma::Address& address)
    {
        rdma::Id id(*link_.channel, address.port_space());
        int only = 1; // or else the IPv6 listener would claim IPv4's port too
        check(rdma_set_option(id.raw(), RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof(only)),
              "cannot listen");
        id.bind(address);
        id.listen(most_connections);
        return id;
    }

    void answer(rdma::Id id, const std::optional<Greeting>& theirs)
    {
        const bool first = link_.ids.empty();
        if (!theirs || (!first && theirs->run != client_run_)) {
            rdma_reject(id.raw(), nullptr, 0);
            note("turned away a client that is not part of this transfer");
            return;
        }
        client_run_ = theirs->run;
        if (first && !options_.connections && theirs->version == protocol_version)
            mine_.connections = theirs->connections;

        const Greeting::Bytes greeting = mine_.encode();
        if (const auto conflict = mine_.conflict_with(*theirs)) {
            rdma_reject(id.raw(), greeting.data(), greeting.size());
            fail("{}", *conflict);
        }
        require_of_peer(link_.ids.size() < mine_.connections, "too many connections");
        add(std::move(id)).accept(parameters(greeting));
    }

    rdma::Id& add(rdma::Id id)
    {
        if (options_.immediate && id.is_iwarp())
            fail("iWARP has no immediate data: leave out --immediate");
        ibv_context* device = id.raw()->verbs;
        if (!link_.endpoint)
            link_.endpoint =
                std::make_unique<Endpoint>(device, mine_.role, mine_.connections, gpu_);
        if (device != link_.endpoint->device())
            fail("the connections lead through different devices: choose one with --device");

        ibv_qp_init_attr attributes = link_.endpoint->queue_pair_attributes();
        check(rdma_create_qp(id.raw(), link_.endpoint->domain(), &attributes),
              "cannot create a queue pair");
        link_.endpoint->add_lane(id.raw()->qp);
        return link_.ids.emplace_back(std::move(id));
    }

    [[nodiscard]] rdma_conn_param parameters(const Greeting::Bytes& greeting) const
    {
        rdma_conn_param chosen = {};
        chosen.private_data = greeting.data();
        chosen.private_data_len = greeting.size();
        chosen.initiator_depth = mine_.role == Role::read ? reads_in_flight : 0;
        chosen.responder_resources = mine_.role == Role::respond_to_read ? reads_in_flight : 0;
        chosen.retry_count = chosen.rnr_retry_count = most_retries;
        return chosen;
    }

    const Options& options_;
    GpuMemory* gpu_;
    Greeting mine_ = new_greeting(options_);
    std::uint64_t client_run_ = 0;
    Link link_;
};

} // namespace

Link connect_to_server(const Options& options, GpuMemory* gpu)
{
    const Route route = route_to_server(options);
    try {
        return Builder(options, gpu).connect(route);
    } catch (const std::runtime_error& error) {
        fail("cannot connect to {}: {}", route.server.text(), error.what());
    }
}

Link accept_client(const Options& options, GpuMemory* gpu)
{
    const std::vector<rdma::Address> addresses = listening_addresses(options);
    return Builder(options, gpu).accept(addresses);
}

} // namespace cmxx::transfer
