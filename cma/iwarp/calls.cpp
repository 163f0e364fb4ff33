// SPDX-License-Identifier: GPL-2.0
/// An id's life, as its consumer drives it.
#include "cma/iwarp/module.hpp"

namespace cmxx::iwarp {

Result<Ref<Id>> Id::create(Gfp flags, ib_device* device, Handler handler, void* context)
{
    Id* id = TRY(manager->ids.make(flags, device, handler, context));
    manager->living_ids.enter();
    return Ref<Id>::adopt(id);
}

Id::Id(ib_device* device, Handler handler, void* context)
{
    handle_.device = device;
    handle_.cm_handler = handler;
    handle_.context = context;
    handle_.event_handler = on_driver_event;
    handle_.add_ref = [](iw_cm_id* handle) { of(handle).acquire(); };
    handle_.rem_ref = [](iw_cm_id* handle) { of(handle).release(); };
    bind_work<&Id::work_, &Id::run>(*this);
}

/// May run in any context, and after the device has gone.
void Id::dispose(Id* id)
{
    manager->ids.free(id);
    manager->living_ids.leave();
}

Result<> Id::listen(int backlog)
{
    if (backlog <= 0)
        backlog = manager->default_backlog.value();
    auto holdings = holdings_.lock();
    TRY(progress_.lock()->listen(backlog));
    TRY(map_port(*holdings, Side::passive));
    return give_up_unless(check(driver().iw_create_listen(&handle_, backlog)), *holdings);
}

Result<> Id::connect(iw_cm_conn_param& parameters)
{
    auto holdings = holdings_.lock();
    TRY(begin_handshake(*holdings, State::idle, State::connecting, parameters.qpn));
    TRY(map_port(*holdings, Side::active));
    return give_up_unless(check(driver().iw_connect(&handle_, &parameters)), *holdings);
}

Result<> Id::accept(iw_cm_conn_param& parameters)
{
    auto holdings = holdings_.lock();
    TRY(begin_handshake(*holdings, State::requested, State::accepting, parameters.qpn));
    return give_up_unless(check(driver().iw_accept(&handle_, &parameters)), *holdings);
}

Result<> Id::reject(Bytes private_data)
{
    auto holdings = holdings_.lock();
    TRY(progress_.lock()->advance(State::requested, State::closed));
    return check(driver().iw_reject(&handle_, private_data.data(), private_data.size()));
}

Result<> Id::disconnect(HangUp how)
{
    {
        auto progress = progress_.lock();
        TRY(progress->hang_up(how));
        if (progress->state() != State::established)
            return {};
    }
    do_chores(*holdings_.lock());
    return {};
}

Result<> Id::describe_qp(ib_qp_attr& attributes, int& mask)
{
    TRY(require(one_of(attributes.qp_state, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS), EINVAL));
    TRY(require(!one_of(progress_.lock()->state(), State::listening, State::closing), EINVAL));
    // The driver itself moves the QP to RTS.
    mask = 0;
    if (attributes.qp_state != IB_QPS_RTS) {
        mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
        attributes.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
    }
    return {};
}

void Id::destroy()
{
    retire();
    if (progress_.lock()->in_turn())
        last_turn_.wait();
}

/// Destroys the id without waiting for its handler.
void Id::retire()
{
    if (!progress_.lock()->destroy())
        return;
    const Ref<Id> first_reference = Ref<Id>::adopt(this);
    const auto next_unseen = [this] { return static_cast<Id*>(progress_.lock()->dequeue()); };
    while (Id* request = next_unseen())
        request->refuse_unseen();
    do_chores(*holdings_.lock());
}

/// For a request that is taken off its listener's queue without reaching the consumer.
void Id::refuse_unseen()
{
    const Ref<Id> first_reference = Ref<Id>::adopt(this);
    ignore(reject({}));
}

Result<> Id::begin_handshake(Holdings& holdings, State from, State to, u32 qp_number)
{
    auto progress = progress_.lock();
    TRY(progress->expect(from));
    TRY(holdings.qp.take(*handle_.device, qp_number));
    return progress->advance(from, to);
}

Result<> Id::map_port(Holdings& holdings, Side side)
{
    auto mapping = manager->port_mapper.map(handle_, side);
    TRY(give_up_unless(mapping, holdings));
    holdings.mapping = mapping.take();
    return {};
}

Result<> Id::give_up_unless(Result<> result, Holdings& holdings)
{
    if (!result) {
        progress_.lock()->give_up();
        do_chores(holdings);
    }
    return result;
}

void Id::do_chores(Holdings& holdings)
{
    const Chores chores = progress_.lock()->take_chores();
    if (chores.stop_listening)
        driver().iw_destroy_listen(&handle_);
    if (chores.reject)
        driver().iw_reject(&handle_, nullptr, 0);
    if (chores.hang_up != HangUp::none) {
        // The consumer must not wait for ever. Destroying its QP will end the connection.
        if (const Result<> hung_up = holdings.qp.hang_up(chores.hang_up); !hung_up)
            ignore(record({.event = IW_CM_EVENT_CLOSE, .status = hung_up.status()}));
    }
    if (chores.release_qp)
        holdings.qp.release();
    if (chores.release_port && holdings.mapping)
        manager->port_mapper.unmap(std::move(holdings.mapping));
}

} // namespace cmxx::iwarp
