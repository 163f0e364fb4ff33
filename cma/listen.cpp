// SPDX-License-Identifier: GPL-2.0
#include "cma/listen.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {

namespace {

Result<> listen_on_device(Id& id, int backlog)
{
    const Result<> listening = id.backend().listen(id, backlog);
    return id.history.blame(listening, listening.status() == -EADDRINUSE
                                           ? abi::Cause::tcp_port_in_use
                                           : abi::Cause::cannot_listen);
}

} // namespace

Listening::~Listening() = default;

Result<> Listening::start(rdma_id_private& id, int backlog)
{
    if (id.state.is(State::idle))
        TRY(id.bind(Address::any(AF_INET), nullptr));
    // A second listen fails, but like a socket's it changes the backlog.
    if (id.state.is(State::listen) && id.listening->lobby)
        cmxx_lobby_resize(id.listening->lobby, backlog);
    TRY(id.history.blame(require(id.state.is(State::address_bound), EINVAL),
                         abi::Cause::wrong_state));

    // Requests can find the id as soon as its state says that it listens.
    if (!id.listening)
        id.listening = TRY(Box<Listening>::make(GFP_KERNEL_ACCOUNT, id));
    Listening& self = *id.listening;
    self.backlog = backlog;
    if (id.is_user()) {
        self.lobby = self.lobby ?: cmxx_lobby_open();
        TRY(require(self.lobby, ENOMEM));
        cmxx_lobby_resize(self.lobby, backlog);
    }
    TRY(id.binding.claim_for_listening());

    auto step = TRY(id.advance(State::address_bound, State::listen));
    TRY(id.id.device ? listen_on_device(id, backlog) : self.start_everywhere());
    id.history.on_listen();
    step.commit();
    return {};
}

/// One device that cannot listen does not keep the others from it.
Result<> Listening::start_everywhere()
{
    Result<> failure;
    {
        const auto topology = manager->topology.lock();
        for (Device& device : manager->devices) {
            const Result<> started = start_on(device);
            if (!started && failure.status() != -ENOMEM)
                failure = started;
        }
        if (failure || (!children_.empty() && failure.status() != -ENOMEM)) {
            topology->wildcard_listeners.push_back(*this);
            return {};
        }
    }
    stop_children();
    if (failure.status() != -ENOMEM)
        owner_.history.excuse();
    return failure;
}

/// The consumer may never hear of a failure, so the log does.
Result<> Listening::start_on(Device& device)
{
    const Result<> started = add_child(device);
    if (!started)
        log_warning(ib_device_name(&device.raw()), "cannot listen", started.status());
    return started;
}

Result<> Listening::add_child(Device& device)
{
    DevicePort& port = device.ports().front();
    if (!owner_.options.allows(device.raw()))
        return {};
    if (owner_.source().family == AF_IB && !rdma_cap_ib_cm(&device.raw(), port.number))
        return {};

    rdma_id_private& child =
        *TRY(owner_.spawn(GFP_KERNEL, Role::device_listener, owner_.id.qp_type));
    Undo destroy([&] { child.destroy(); });
    child.listening = TRY(Box<Listening>::make(GFP_KERNEL_ACCOUNT, child));
    child.listening->parent = share(owner_);
    child.source().assign(owner_.source());
    child.binding.family_only = owner_.binding.family_only;
    child.options.service_type = owner_.options.service_type;
    child.state.force(State::listen);
    TRY(child.attach(port, {}));
    // It listens on every port of the device.
    child.id.port_num = 0;
    child.publish();

    child.history.begin(abi::Call::listen);
    TRY(listen_on_device(child, backlog));
    children_.push_back(*child.listening);
    destroy.dismiss();
    return {};
}

void Listening::extend_all_to(Topology& topology, Device& device)
{
    for (Listening& listener : topology.wildcard_listeners)
        ignore(listener.start_on(device));
}

/// Not under the topology mutex: a child waits for its requests, whose handlers may listen too.
void Listening::stop_children()
{
    for (;;) {
        Listening* child = nullptr;
        {
            const auto topology = manager->topology.lock();
            hook.unlink();
            child = children_.pop_front();
        }
        if (!child)
            return;
        child->owner_.destroy();
    }
}

void Listening::stop()
{
    if (!parent && !owner_.id.device)
        stop_children();
}

void Listening::close_lobby()
{
    if (lobby)
        cmxx_lobby_close(std::exchange(lobby, nullptr));
}

bool Listening::leave_parent()
{
    const auto topology = manager->topology.lock();
    const bool was_listed = hook.linked();
    hook.unlink();
    return was_listed;
}

} // namespace cmxx::cma
