// SPDX-License-Identifier: GPL-2.0
/// Finds the connection that a packet is for, makes one, or answers for the lack of one.
#include "mad/receive.hpp"

#include "mad/module.hpp"
#include "mad/refusals.hpp"

namespace cmxx::mad {
namespace {

using proto::Reception;
using wire::Attribute;
using wire::Reason;

Ref<Connection> find_by_local_id(u32 local_id)
{
    return Ref<Connection>::share(manager->by_local_id.lock(local_id).find());
}

Ref<Connection> find_by_request(const RequestKey& key)
{
    return Ref<Connection>::share(manager->by_request.lock(key).find());
}

void retire_stale(Connection& stale)
{
    ignore(stale.act({}, [](auto& machine, auto& turn) { return machine.disconnect(turn); }));
}

/// One packet's way through. It ends early with EAGAIN if the sender's address is needed and not
/// at hand, having done nothing that it would do twice, and is then run again where it may wait.
class Arrival : Pinned {
public:
    Arrival(Port& port, Packet& packet, bool may_wait)
        : port_(port), packet_(packet), mad_(packet.mad()), attribute_(mad_.attribute()),
          may_wait_(may_wait)
    {
    }

    Result<> run()
    {
        switch (attribute_) {
        case Attribute::req:
            return on_request();
        case Attribute::sidr_req:
            return on_look_up();
        case Attribute::lap:
            return on_alternate_path();
        default:
            return on_answer();
        }
    }

private:
    template <auto Tracepoint> void trace() const
    {
        Tracepoint(ids_of(mad_).local, wire::addressee(mad_));
    }

    Result<> find_sender()
    {
        if (sender_.type != RDMA_AH_ATTR_TYPE_UNDEFINED)
            return {};
        return packet_.find_sender(port_, may_wait_, sender_);
    }

    /// Sends what `compose` writes back the way that the packet came.
    Result<> answer(auto compose, bool again)
    {
        TRY(find_sender());
        const Route back = TRY(Route::back_to(port_, packet_, sender_));
        const RcuSection rcu;
        Envelope envelope = TRY(back.peer->envelope(management_qpn, back.pkey_index));
        compose(envelope.mad());
        port_.outbox.send(std::move(envelope), again, Outbox::most_queued_before_stranger);
        return {};
    }

    Result<> reject(Reason reason, Bytes info = {})
    {
        return answer(
            [&](wire::Mad& out) {
                trace<trace_icm_issue_rej>();
                wire::reject_stranger(mad_, reason, out);
                auto& rejection = out.as<wire::Reject>();
                if (copy_into(rejection.info, info))
                    rejection.info_length = static_cast<u8>(info.size());
            },
            false);
    }

    Result<> reject_stale(Connection& stale)
    {
        // Even if the REJ cannot go: the next copy of a REP will not name the holder again.
        const Result<> rejected = reject(Reason::stale_connection);
        trace<trace_icm_staleconn_err>();
        retire_stale(stale);
        return rejected;
    }

    /// Fails with EINVAL if the connection is not the one that the sender means.
    Result<> pass_to(Connection* connection)
    {
        TRY(require(connection, EINVAL));
        const Connection::Receipt receipt = connection->receive(packet_);
        if (receipt.stale)
            return reject_stale(*receipt.stale);
        if (receipt.disowned)
            return reject(Reason::stale_connection);
        TRY(receipt.result);
        if (receipt.reception == Reception::duplicate)
            port_.counters.add(Traffic::duplicate, attribute_);
        else if (receipt.reception == Reception::unexpected)
            port_.counters.add(Drop::unexpected);
        return {};
    }

    static bool is_stranger(const Result<>& passed) { return passed.status() == -EINVAL; }

    Ref<Connection> addressee() const
    {
        // A sender that gives up on a request may never have learnt our id.
        const auto& rejection = mad_.as<wire::Reject>();
        if (attribute_ == Attribute::rej && rejection.remote_id == 0)
            return find_by_request(
                {&port_.device(), rejection.sender_guid, rejection.local_id, false});
        return find_by_local_id(wire::addressee(mad_));
    }

    Result<> on_answer()
    {
        const Result<> passed = pass_to(addressee().get());
        if (!is_stranger(passed))
            return passed;
        if (attribute_ == Attribute::dreq) {
            TRY(answer([&](wire::Mad& out) { wire::confirm_stranger(mad_, out); }, true));
            trace<trace_icm_no_priv_err>();
            trace<trace_icm_issue_drep>();
            port_.counters.add(Traffic::duplicate, attribute_);
            return {};
        }
        // Or its sender would hold a QP for us until its retries ran out.
        if (attribute_ == Attribute::rep) {
            TRY(reject(Reason::invalid_communication_id));
            trace<trace_icm_remote_no_priv_err>();
        }
        port_.counters.add(Drop::unexpected);
        return {};
    }

    Result<> on_alternate_path()
    {
        const Ref<Connection> connection = addressee();
        // A connection follows a LAP to its port, and must stay on its own device.
        if (port_.is_roce() || !connection || connection->id.device != &port_.device() ||
            !connection->is_from_peer(mad_)) {
            port_.counters.add(Drop::unexpected);
            return {};
        }
        TRY(find_sender());
        TRY(connection->load_alternate_path(port_, packet_,
                                            TRY(Route::back_to(port_, packet_, sender_))));
        return pass_to(connection.get());
    }

    /// Of the address that the packet came from, whatever its contents claim. After find_sender().
    u64 sender_digest() const
    {
        const Gid from = Gid::of(sender_.grh.dgid);
        return std::rotl<u64>(from.high, 32) ^ from.low ^ u64 { port_.number() } << 40 ^
               (port_.is_roce() ? 0 : u64{packet_.completion().slid} << 48);
    }

    Result<> on_look_up()
    {
        TRY(find_sender());
        const RequestKey key{&port_.device(), sender_digest(),
                             mad_.as<wire::ServiceRequest>().request_id, true};
        if (const Result<> passed = pass_to(find_by_request(key).get()); !is_stranger(passed))
            return passed;
        return begin(key, TRY(Route::back_to(port_, packet_, sender_)), {});
    }

    void report(cmxx_refusal_reason reason) const
    {
        report_refusal(port_, packet_, sender_.grh.sgid_attr, reason);
    }

    Result<> begin(const RequestKey& key, Route route, Box<Route> alternate)
    {
        const Result<> begun = Connection::begin(key, sender_digest(), std::move(route),
                                                 std::move(alternate), packet_);
        if (begun.status() == -ENOMEM)
            report(CMXX_REFUSED_OVERLOAD);
        return begun;
    }

    /// Answers go to the GID that a request claims, and those to a dead address clog a software
    /// device. A local program that sets its own path may claim another address of this port.
    bool may_answer_at(const Gid& claimed) const
    {
        if (claimed == Gid::of(sender_.grh.dgid))
            return true;
        const auto gid = claimed.as<ib_gid>();
        return bool{adopt(rdma_find_gid_by_port(
            &port_.device(), &gid, sender_.grh.sgid_attr->gid_type, port_.number(), nullptr))};
    }

    Result<> on_request()
    {
        const auto& request = mad_.as<wire::ConnectRequest>();
        if (!port_.is_roce())
            localise_paths(packet_);
        const RequestKey key{&port_.device(), request.local_guid, request.local_id, false};
        if (const Result<> passed = pass_to(find_by_request(key).get()); !is_stranger(passed))
            return passed;

        TRY(find_sender());
        if (port_.is_roce() && !may_answer_at(request.primary.local_gid)) {
            report(CMXX_REFUSED_PATH);
            return reject(Reason::invalid_gid);
        }
        // Another copy of this request may have waited for the same neighbour, and woken first.
        if (const auto holder = Ref<Connection>::share(
                manager->by_qp.lock({request.local_guid, request.local_qpn}).find())) {
            if (holder->request_key() == key)
                return pass_to(holder.get());
            report(CMXX_REFUSED_STALE);
            return reject_stale(*holder);
        }

        sa_path_rec path = primary_path(port_, packet_, sender_);
        auto route = Route::along(port_.device(), path, sender_.grh.sgid_attr);
        if (!route)
            return reject_path(route, Reason::invalid_gid);
        (*route).data_lid = request.primary.local_lid;

        Box<Route> alternate;
        if (wire::has_alternate_path(request)) {
            sa_path_rec second = alternate_path(packet_, path);
            auto found = Route::along(port_.device(), second, nullptr);
            if (!found)
                return reject_path(found, Reason::invalid_alternate_gid);
            alternate = TRY(Box<Route>::make(GFP_KERNEL, found.take()));
        }
        return begin(key, route.take(), std::move(alternate));
    }

    /// The rejection names a GID that would have done.
    Result<> reject_path(const Result<>& failure, Reason reason)
    {
        TRY(require(failure.status() != -ENOMEM, ENOMEM));
        report(CMXX_REFUSED_PATH);
        ib_gid first{};
        const bool known = !rdma_query_gid(&port_.device(), port_.number(), 0, &first);
        return reject(reason, known ? Bytes(first.raw) : Bytes());
    }

    Port& port_;
    Packet& packet_;
    /// Gone once the packet has been passed on.
    const wire::Mad& mad_;
    Attribute attribute_;
    bool may_wait_;
    AddressVector sender_;
};

void count_failure(Port& port, const Result<>& result)
{
    if (!result)
        port.counters.add(result.status() == -ENOMEM ? Drop::overload : Drop::unanswerable);
}

/// A packet that waits, away from the receive callback, for its sender's neighbour entry.
class Unresolved : public Counted<Unresolved> {
public:
    static Result<> defer(Port& port, Packet& packet)
    {
        auto deferred = TRY(make_ref<Unresolved>(GFP_KERNEL, port));
        TRY(require(port.unresolved.take(), ENOMEM));
        port.reception.enter();
        deferred->packet_ = std::move(packet);
        bind_work<&Unresolved::work_, &Unresolved::run>(*deferred);
        manager->resolutions.queue(deferred->work_, *deferred);
        return {};
    }

    explicit Unresolved(Port& port) : port_(share(port)) {}

private:
    void run()
    {
        if (!port_->is_closing())
            count_failure(*port_, Arrival(*port_, packet_, true).run());
        port_->unresolved.give_back();
        port_->reception.leave();
    }

    Ref<Port> port_;
    Packet packet_;
    work_struct work_{};
};

} // namespace

void receive(Port& port, Packet packet)
{
    if (!packet.is_whole() || !wire::is_well_formed(packet.mad())) {
        port.counters.add(Drop::malformed);
        return;
    }
    const Attribute attribute = packet.mad().attribute();
    port.counters.add(Traffic::received, attribute);
    if (one_of(attribute, Attribute::req, Attribute::dreq, Attribute::sidr_req))
        port.outbox.on_request();
    if (port.is_closing() || !port.reception.try_enter())
        return;
    Result<> result = Arrival(port, packet, false).run();
    if (result.status() == -EAGAIN)
        result = Unresolved::defer(port, packet);
    count_failure(port, result);
    port.reception.leave();
}

} // namespace cmxx::mad
