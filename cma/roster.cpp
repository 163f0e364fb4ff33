// SPDX-License-Identifier: GPL-2.0
#include "cma/roster.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

/// Calls may be changing the id meanwhile, so its fields need not be of one moment.
void describe_listed(Id& id, abi::Subject& subject)
{
    subject.local = endpoint_of(id.source());
    // An id that is bound has a destination's family before it has a destination.
    if (!id.destination().is_zero() || id.destination().port())
        subject.remote = endpoint_of(id.destination());
    subject.port_space = static_cast<u16>(id.id.ps);
    subject.phase = id.history.phase();
    subject.passive = id.history.is_passive();
    subject.datagram = id.is_datagram();

    // A device outlasts a grace period after its last id has left.
    const RcuSection rcu;
    if (const DevicePort* port = __atomic_load_n(&id.device_port, __ATOMIC_ACQUIRE)) {
        set_text(subject.device, ib_device_name(&port->device->raw()));
        subject.port = static_cast<u8>(id.id.port_num);
        subject.transport = port->transport;
    }
    if (const net_device* interface = dev_get_by_index_rcu(&id.network(), id.link().bound_dev_if))
        set_text(subject.interface, interface->name);
}

} // namespace

abi::Endpoint endpoint_of(const Address& address)
{
    if (!address.size())
        return {};
    return {address.host().as<decltype(abi::Endpoint::host)>(), address.family, address.port()};
}

void describe_sends(Id& id, abi::Subject& subject)
{
    const std::optional<u8> sends = id.transport ? id.backend().count_sends(id) : std::nullopt;
    subject.sends = sends.value_or(0);
    if (subject.phase == abi::Phase::requesting && sends == 0)
        subject.phase = abi::Phase::queued;
}

bool Roster::describe(Id& id, abi::Subject& subject, Party& owner)
{
    const auto slot = lock(id.roster_key());
    if (!id.roster_hook.linked())
        return false;
    describe_listed(id, subject);
    owner = Party::of(id.res);
    return true;
}

Party Roster::owner_of(Id& id)
{
    const auto slot = lock(id.roster_key());
    return id.roster_hook.linked() ? Party::of(id.res) : Party{};
}

std::optional<abi::Id> Roster::list(Id& id, const net& space, const Reader& reader)
{
    if (&id.network() != &space || id.role == Role::device_listener ||
        id.history.phase() == abi::Phase::idle)
        return {};
    abi::Id record{};
    describe_listed(id, record);
    record.owner = Party::of(id.res).shown_to(reader);
    record.age = id.history.age();
    record.qp_number = id.qp_num;
    if (record.phase == abi::Phase::listening) {
        if (cmxx_lobby* lobby = id.listening->lobby)
            cmxx_lobby_count(lobby, &record.backlog, &record.pending);
    } else if (id.state.is(State::connect, State::disconnect)) {
        // A handler may never return, and that is just when somebody will look.
        if (const auto handler = id.handler_mutex.try_lock())
            describe_sends(id, record);
    }
    return record;
}

} // namespace cmxx::cma
