// SPDX-License-Identifier: GPL-2.0
#include "mad/connection.hpp"

#include "mad/module.hpp"
#include "mad/trace.hpp"

namespace cmxx::mad {

using proto::Event;
using proto::State;

namespace {

static_assert(number(State::sidr_req_received) == IB_CM_SIDR_REQ_RCVD &&
              number(State::established) == IB_CM_ESTABLISHED &&
              number(proto::LapState::mra_sent) == IB_CM_MRA_LAP_SENT &&
              number(Event::rej_received) == IB_CM_REJ_RECEIVED &&
              number(Event::sidr_rep_received) == IB_CM_SIDR_REP_RECEIVED);

} // namespace

Connection::Connection(ib_device& device) : machine_(0)
{
    id.device = &device;
    id.remote_cm_qpn = management_qpn;
    Timer::bind<&Connection::timer_, &Connection::on_timer>(*this);
    bind_work<&Connection::work_, &Connection::run>(*this);
}

Connection::~Connection()
{
    if (orphan_)
        route_.port().orphans.give_back();
}

void Connection::dispose(Connection* connection)
{
    manager->connections.free(connection);
}

/// The table of local ids holds a reference until the id is destroyed and waits for nothing.
Result<Ref<Connection>> Connection::make(ib_device& device)
{
    auto made = Ref<Connection>::adopt(TRY(manager->connections.make(GFP_KERNEL, device)));
    share(*made).leak()->take_local_id();
    return made;
}

void Connection::take_local_id()
{
    for (;;) {
        const u32 local_id = manager->next_local_id.add(1);
        auto slot = manager->by_local_id.lock(local_id);
        // Messages use zero for an id that is not known.
        if (local_id != 0 && !slot.find()) {
            machine_.rename(local_id);
            id.local_id = network_order(local_id);
            slot.insert(*this);
            return;
        }
    }
}

Result<Connection*> Connection::create(ib_device& device, ib_cm_handler handler, void* context)
{
    Connection* connection = TRY(make(device)).leak();
    connection->id.cm_handler = handler;
    connection->id.context = context;
    return connection;
}

Connection::Sequel::~Sequel()
{
    if (peer)
        launch_waiting(*peer);
}

void Connection::launch_waiting(Peer& peer)
{
    for (;;) {
        Ref<Connection> next;
        {
            const auto pacer = peer.pacer.lock();
            proto::Exchange* exchange = pacer->admit();
            if (!exchange)
                return;
            next = share(owner_of(&Connection::machine_, Machine::of(*exchange)));
        }
        Sequel sequel;
        const auto guard = next->lock_.lock();
        const auto launch = [](Machine& machine, Turn& turn) { return machine.launch(turn), true; };
        next->step(Stimulus(launch), {}, sequel);
        // This loop is already seeing to the window.
        if (sequel.peer.get() == &peer)
            sequel.peer = {};
    }
}

/// The one way in to the machine. The caller holds the lock and a reference.
bool Connection::step(Stimulus input, Draft draft, Sequel& sequel)
{
    if (!route_.peer)
        return false;
    wire::Attribute send{};
    bool again = false;
    {
        const auto pacer = route_.peer->pacer.lock();
        Turn turn{.now = coarse_now(), .pacer = *pacer};
        if (!input(machine_, turn))
            return false;
        if (route_.port().is_closing() || (destroyed_ && !orphan_))
            machine_.halt(turn);
        if (pacer->can_admit())
            sequel.peer = route_.peer;
        sequel.event = turn.event;
        send = turn.send;
        again = turn.again;
    }
    if (draft)
        draft_ = std::move(draft);
    if (send != wire::Attribute::none)
        transmit(send, again);
    settle();
    return true;
}

/// A message that cannot be sent counts as lost: a timer here or at the peer makes up for it.
void Connection::transmit(wire::Attribute attribute, bool again)
{
    const RcuSection rcu;
    auto envelope = route_.peer->envelope(id.remote_cm_qpn, route_.pkey_index);
    if (!envelope)
        return;
    wire::Mad& mad = (*envelope).mad();
    if (draft_ && draft_->attribute() == attribute)
        mad = *draft_;
    machine_.stamp(attribute, network_order(id.device->node_guid), mad);
    // A look-up may be refused without a draft, and its answer must still name the service.
    if (attribute == wire::Attribute::sidr_rep)
        mad.as<wire::ServiceReply>().service_id = network_order(id.service_id);
    trace::sent(id, mad);
    route_.port().outbox.send(envelope.take(), again);
}

/// Brings the public fields, the timer and the tables into line with the machine.
void Connection::settle()
{
    id.state = static_cast<ib_cm_state>(machine_.state());
    id.lap_state = static_cast<ib_cm_lap_state>(machine_.lap_state());
    id.remote_id = network_order(machine_.remote_id());
    if (draft_ && !machine_.may_send(draft_->attribute()))
        draft_ = {};
    settle_pending();

    if (const proto::Micros deadline = machine_.deadline(); deadline == proto::never)
        timer_.cancel(*this);
    else
        timer_.arm(*this, deadline);

    // Once the consumer is done with a QP, the peer may be too before it hears from us.
    if (by_qp.linked() && (machine_.has_ended() || destroyed_))
        manager->by_qp.erase(*this);
    if (by_request.linked() && !machine_.remembers_request())
        manager->by_request.erase(*this);
    if (destroyed_ && !machine_.is_waiting() && manager->by_local_id.erase(*this))
        release();
}

Result<> Connection::act(Draft draft, Stimulus input)
{
    Sequel sequel;
    const auto guard = lock_.lock();
    return require(step(input, std::move(draft), sequel), EINVAL);
}

/// For the inputs that can raise an event. Once the machine has moved the event cannot be lost, so
/// the memory for queueing it is found first.
Result<> Connection::step_and_tell(Stimulus input, Packet* packet, bool in_receive)
{
    Notice on_stack;
    {
        Sequel sequel;
        const auto guard = lock_.lock();
        const bool at_once = in_receive && prompt_ && courier_ == Courier::nobody;
        Box<Notice> queued;
        if (!at_once && !destroyed_)
            queued = TRY(Box<Notice>::make(GFP_ATOMIC));
        TRY(require(step(input, {}, sequel), EINVAL));
        if (sequel.event == Event::none)
            return {};

        Notice& notice = at_once ? on_stack : *queued;
        notice.event = sequel.event;
        if (packet)
            notice.packet = std::move(*packet);
        if (!at_once) {
            post(std::move(queued));
            return {};
        }
        courier_ = Courier::handler;
    }
    deliver(on_stack, {}, false);
    return {};
}

/// A send may need an address handle, which rxe cannot make or destroy in softirq context.
void Connection::on_timer()
{
    if (expired_.exchange(true))
        return;
    manager->expired.add(share(*this));
    manager->expiries.queue(manager->expiry);
}

void Connection::expire()
{
    expired_.exchange(false);
    const auto poll = [this](Machine& machine, Turn& turn) {
        machine.poll(turn);
        if (!one_of(turn.event, Event::none, Event::timewait_exit))
            trace_icm_mad_send_err(&id, IB_WC_RESP_TIMEOUT_ERR);
        return true;
    };
    if (step_and_tell(Stimulus(poll), nullptr, false))
        return;
    // Memory was short.
    const auto guard = lock_.lock();
    if (machine_.is_waiting())
        timer_.arm(*this, coarse_now() + microseconds_per_tick);
}

Result<> Connection::adopt_routes(Route route, Box<Route> alternate)
{
    Sequel sequel;
    const auto guard = lock_.lock();
    TRY(require(machine_.state() == State::idle, EINVAL));
    TRY(require(!route.port().is_closing(), ENODEV));
    // An id that is used again forgets the request that it once answered.
    const auto forget = [](Machine& machine, Turn& turn) { return machine.halt(turn), true; };
    step(Stimulus(forget), {}, sequel);
    route_ = std::move(route);
    alternate_ = std::move(alternate);
    return {};
}

Result<ib_cm_id*> Connection::listen(u64 service_id, bool shareable, bool prompt)
{
    auto listener = TRY(Box<Listener>::make(GFP_ON_CREDIT, id, prompt));
    const auto guard = lock_.lock();
    TRY(require(machine_.state() == State::idle, EINVAL));
    // Once it is published another consumer can share this id, and destroy it.
    listener_ = std::move(listener);
    Undo forget([this] { listener_ = {}; });
    ib_cm_id* listening = TRY(listener_->publish(service_id, shareable));
    if (listening == &id) {
        forget.dismiss();
        machine_.listen();
        id.state = IB_CM_LISTEN;
    }
    return listening;
}

Result<> Connection::assume_established()
{
    bool already = false;
    const auto establish = [&](Machine& machine, Turn& turn) {
        already = machine.state() == State::established;
        return machine.assume_established(turn);
    };
    const Result<> result = step_and_tell(Stimulus(establish), nullptr, false);
    return already ? Error{EISCONN} : result;
}

Result<> Connection::migrate()
{
    const auto guard = lock_.lock();
    TRY(require(machine_.migrate(), EINVAL));
    if (alternate_)
        route_ = *alternate_;
    settle();
    return {};
}

Result<> Connection::start_over(bool failed)
{
    const auto restart = [&](Machine& machine, Turn& turn) {
        if (failed)
            return machine.has_ended() && (machine.halt(turn), true);
        return machine.state() == State::req_sent && machine.reject(wire::Reason::timeout, turn);
    };
    Sequel sequel;
    const auto guard = lock_.lock();
    TRY(require(step(Stimulus(restart), {}, sequel), EINVAL));
    manager->by_local_id.erase(*this);
    take_local_id();
    return {};
}

void Connection::settle_pending()
{
    const bool goes_on = !offered_ || machine_.awaits_decision() || machine_.awaits_confirmation();
    if (pending_ && (destroyed_ || !goes_on))
        std::exchange(pending_, nullptr)->give_back();
}

void Connection::abandon(Unanswered request, Sequel& sequel)
{
    destroyed_ = true;
    if (!route_.peer) {
        settle();
        return;
    }
    orphan_ = route_.port().orphans.take();
    const auto leave = [&](Machine& machine, Turn& turn) {
        return machine.abandon(request == Unanswered::drop, turn), true;
    };
    step(Stimulus(leave), {}, sequel);
}

void Connection::destroy(Unanswered request)
{
    if (listener_ && !listener_->withdraw())
        return;
    const auto self = Ref<Connection>::adopt(this);
    std::optional<Completion> handler_done;
    {
        Sequel sequel;
        const auto guard = lock_.lock();
        abandon(request, sequel);
        while (Notice* unread = notices_.pop_front())
            deallocate(unread);
        if (courier_ == Courier::handler)
            destroyer_ = &handler_done.emplace();
    }
    if (handler_done)
        handler_done->wait();
}

void Connection::halt_all(ib_device& device)
{
    // run() does the halting: a connection's lock cannot be taken inside a table's.
    manager->by_local_id.sweep([&](Connection& connection) {
        if (connection.id.device == &device)
            manager->events.queue(connection.work_, connection);
        return false;
    });
    manager->events.flush();
}

} // namespace cmxx::mad
