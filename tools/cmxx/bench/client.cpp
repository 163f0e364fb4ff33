// SPDX-License-Identifier: GPL-2.0
#include "bench/client.hpp"

#include "error.hpp"

namespace cmxx::bench {
namespace {

using State = Life::State;

bool is_under_way(State state)
{
    return state == State::opening || state == State::closing;
}

} // namespace

Client::Client(const LifeOptions& options, const rdma::Address& server)
    : options_(options), server_(server)
{
    if (!options.server_address.empty() && !options.address.empty())
        source_ = rdma::Address::parse(options.address);
}

void Client::open(std::span<Life> lives, std::size_t window)
{
    keep_open_ = true;
    drive(lives, window, &Client::begin_opening);
}

void Client::close(std::span<Life> lives, std::size_t window)
{
    drive(lives, window, &Client::begin_closing);
}

void Client::cycle(std::span<Life> lives, std::size_t window)
{
    keep_open_ = false;
    drive(lives, window, &Client::begin_opening);
}

/// An error ends this life only.
void Client::attempt(Life& life, auto&& action)
{
    try {
        action();
    } catch (const std::runtime_error& error) {
        if (failures_++ == 0)
            first_failure_ = error.what();
        life.id.destroy();
        enter(life, State::failed);
    }
}

void Client::drive(std::span<Life> lives, std::size_t window, void (Client::*begin)(Life&))
{
    for (auto next = lives.begin(); next != lives.end() || under_way_ > 0;) {
        if (next != lives.end() && under_way_ < window) {
            Life& life = *next++;
            attempt(life, [&] { (this->*begin)(life); });
        } else {
            auto event = channel_.next_within(std::chrono::seconds(options_.timeout_seconds));
            Life& life = *static_cast<Life*>(event->id->context);
            attempt(life, [&] { handle(life, std::move(event)); });
        }
    }
}

void Client::begin_opening(Life& life)
{
    if (failures_ > 0)
        return;
    enter(life, State::opening);
    life.watch.restart();
    life.id = rdma::Id(channel_, port_space(options_), &life);
    life.finish(Step::create);
    life.id.resolve_address(server_, source_ ? &*source_ : nullptr);
}

void Client::begin_closing(Life& life)
{
    if (life.state != State::open)
        return;
    enter(life, State::closing);
    life.watch.restart();
    if (options_.datagram)
        destroy(life);
    else
        life.id.disconnect();
}

void Client::handle(Life& life, rdma::Event event)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        life.finish(Step::resolve_address);
        life.id.resolve_route();
        return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        life.finish(Step::resolve_route);
        connect(life);
        return;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        life.id.establish();
        [[fallthrough]];
    case RDMA_CM_EVENT_ESTABLISHED:
        event.reset();
        connected(life);
        return;
    case RDMA_CM_EVENT_DISCONNECTED:
        if (life.state != State::closing || event->status != 0)
            break;
        event.reset();
        life.finish(Step::disconnect);
        destroy(life);
        return;
    default:
        break;
    }
    fail("{}", rdma::explain(*event));
}

void Client::connect(Life& life)
{
    const Request request = options_.with_qp ? Request::with_qp : Request::without_qp;
    rdma_conn_param parameters = {};
    parameters.private_data = &request;
    parameters.private_data_len = sizeof(request);

    if (options_.with_qp) {
        devices_.create_qp(life.id);
        life.finish(Step::create_qp);
    } else if (life.id.is_iwarp()) {
        fail("iWARP cannot connect without a queue pair; add --qp");
    } else {
        parameters.qp_num = qp_numbers_.next();
    }
    life.id.connect(parameters);
}

void Client::connected(Life& life)
{
    life.finish(Step::connect);
    enter(life, State::open);
    if (!keep_open_)
        begin_closing(life);
}

void Client::destroy(Life& life)
{
    life.id.destroy();
    life.finish(Step::destroy);
    enter(life, State::complete);
}

void Client::enter(Life& life, State state)
{
    under_way_ -= is_under_way(life.state) ? 1 : 0;
    under_way_ += is_under_way(state) ? 1 : 0;
    life.state = state;
}

} // namespace cmxx::bench
