// SPDX-License-Identifier: GPL-2.0
#include "bench/server.hpp"

#include "error.hpp"
#include "signals.hpp"

#include <limits>
#include <thread>

namespace cmxx::bench {
namespace {

Request request_in(const rdma_cm_event& event)
{
    // The datagram form of the parameters starts with the same two fields.
    const rdma_conn_param& parameters = event.param.conn;
    if (parameters.private_data_len >= sizeof(Request)) {
        const auto request = *static_cast<const Request*>(parameters.private_data);
        if (request == Request::with_qp || request == Request::without_qp)
            return request;
    }
    fail("a request came from a program other than cmxx bench");
}

} // namespace

Server::Server(const LifeOptions& options) : options_(options)
{
    if (options.extra_listeners > 0U + std::numeric_limits<std::uint16_t>::max() - options.port)
        fail("there are not {} ports above {} for --listeners", options.extra_listeners,
             options.port);

    catch_stop_requests();
    start_ticking();
    const rdma::Address address = rdma::local_address(options.address);
    for (unsigned offset = 0; offset <= options.extra_listeners; ++offset) {
        rdma::Id& listener = listeners_.emplace_back(channel_, port_space(options));
        listener.bind(address.with_port(options.port + offset));
        listener.listen(options.backlog);
    }
}

void Server::serve()
{
    while (!stop_requested()) {
        rdma::Event event = channel_.next();
        if (!event)
            continue;
        rdma_cm_id* const id = event->id;
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
            connections_.emplace(id, id);
        else if (!connections_.contains(id))
            fail("cannot listen any longer: {}", rdma::explain(*event));

        try {
            handle(std::move(event));
        } catch (const std::runtime_error& error) {
            if (tally_.failed++ == 0)
                first_failure_ = error.what();
            connections_.erase(id);
        }
    }
}

void Server::handle(rdma::Event event)
{
    const auto connection = connections_.find(event->id);
    rdma::Id& id = connection->second;
    switch (event->event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        accept(id, *event);
        if (options_.datagram)
            break; // The reply is all there is to a datagram service.
        return;
    case RDMA_CM_EVENT_ESTABLISHED:
        return;
    case RDMA_CM_EVENT_DISCONNECTED:
        // An iWARP connection is gone by now, while an IB peer waits for our answer.
        if (!id.is_iwarp())
            id.disconnect();
        break;
    default:
        fail("{}", rdma::explain(*event));
    }
    event.reset();
    connections_.erase(connection);
}

void Server::accept(rdma::Id& id, const rdma_cm_event& request)
{
    std::this_thread::sleep_for(std::chrono::microseconds(options_.accept_delay_us));
    rdma_conn_param parameters = {};
    if (request_in(request) == Request::with_qp)
        devices_.create_qp(id);
    else
        parameters.qp_num = qp_numbers_.next();
    id.accept(parameters);
    ++tally_.accepted;
}

ServerTally Server::tally() const
{
    ServerTally tally = tally_;
    tally.still_open = connections_.size();
    return tally;
}

void Server::check_tally() const
{
    if (tally_.failed > 0)
        fail("{} failed at the server; the first: {}", tally_.failed, first_failure_);
}

} // namespace cmxx::bench
