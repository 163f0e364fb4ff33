// SPDX-License-Identifier: GPL-2.0
/// How a received message gets into a connection: a request makes one, and any other must be from
/// its peer.
#include "mad/module.hpp"
#include "mad/trace.hpp"

namespace cmxx::mad {

using proto::Reception;

Result<> Connection::begin(const RequestKey& key, u64 sender, Route route, Box<Route> alternate,
                           Packet& request)
{
    Port& port = route.port();
    PendingRequests::Share* pending = TRY(port.pending.take(sender));
    Undo give_back([&] { pending->give_back(); });
    // This reference is for the consumer that takes the request.
    Connection& connection = *TRY(make(port.device())).leak();
    const auto self = share(connection);
    give_back.dismiss();

    const wire::Mad& mad = request.mad();
    connection.prompt_ = true;
    connection.pending_ = pending;
    connection.remote_guid_ = key.sender;
    connection.request_id_ = key.sender_id;
    connection.is_look_up_ = key.is_look_up;
    connection.id.service_id = key.is_look_up ? mad.as<wire::ServiceRequest>().service_id.raw()
                                              : mad.as<wire::ConnectRequest>().service_id.raw();
    {
        const auto guard = connection.lock_.lock();
        connection.route_ = std::move(route);
        connection.alternate_ = std::move(alternate);
    }

    const auto start = [&](Machine& machine, Turn& turn) {
        machine.begin(mad, turn);
        if (connection.enter_request_tables())
            return true;
        trace_icm_insert_failed_err(machine.local_id(), machine.remote_id());
        // It has no handler, so a message that finds it must raise no event.
        machine.abandon(true, turn);
        return false;
    };
    const Result<> begun = connection.step_and_tell(Stimulus(start), &request, true);
    if (!begun)
        connection.destroy(Unanswered::drop);
    return begun;
}

/// Fails if another port or worker has just taken the same request or QP. A sender may use its id
/// again once a request has ended, and the new one then takes the old one's place.
bool Connection::enter_request_tables()
{
    {
        auto slot = manager->by_request.lock(request_key());
        if (Connection* earlier = slot.find()) {
            if (!earlier->has_ended())
                return false;
            slot.erase(*earlier);
        }
        id.state = static_cast<ib_cm_state>(machine_.state());
        slot.insert(*this);
    }
    return is_look_up_ || !claim_qp(machine_.agreement().remote_qpn);
}

Ref<Connection> Connection::claim_qp(u32 remote_qpn)
{
    claimed_qpn_ = remote_qpn;
    auto slot = manager->by_qp.lock(qp_key());
    if (Connection* holder = slot.find())
        return share(*holder);
    slot.insert(*this);
    return {};
}

bool Connection::is_from_peer(const wire::Mad& mad)
{
    const auto guard = lock_.lock();
    return route_.peer && machine_.is_from_peer(mad);
}

Connection::Receipt Connection::receive(Packet& packet)
{
    Receipt receipt;
    const wire::Mad& mad = packet.mad();
    const auto take = [&](Machine& machine, Turn& turn) {
        if (!machine.is_from_peer(mad)) {
            receipt.disowned = machine.has_disowned(mad);
            return false;
        }
        if (mad.attribute() == wire::Attribute::rep && machine.awaits_reply()) {
            const auto& reply = mad.as<wire::ConnectReply>();
            remote_guid_ = reply.local_guid;
            receipt.stale = claim_qp(machine.qpn_in(reply));
            if (receipt.stale) {
                machine.disown(reply);
                return false;
            }
        }
        receipt.reception = machine.receive(mad, turn);
        if (turn.again)
            trace::answered_duplicate(id, mad.attribute());
        else if (receipt.reception != Reception::taken)
            trace::ignored(id, mad.attribute());
        return true;
    };
    receipt.result = step_and_tell(Stimulus(take), &packet, true);
    return receipt;
}

Result<> Connection::load_alternate_path(Port& port, const Packet& lap, Route back)
{
    const proto::Agreement& agreed = machine_.agreement();
    sa_path_rec path = loaded_path(port, lap, agreed.pkey, agreed.mtu);
    auto alternate =
        TRY(Box<Route>::make(GFP_KERNEL, TRY(Route::along(*id.device, path, nullptr))));

    const auto guard = lock_.lock();
    if (!machine_.may_load_path())
        return {};
    // The primary path may be down: the one that the LAP took is known to work.
    route_ = std::move(back);
    alternate_ = std::move(alternate);
    return {};
}

} // namespace cmxx::mad
