// SPDX-License-Identifier: GPL-2.0
#include "mad/listener.hpp"

#include "mad/module.hpp"

namespace cmxx::mad {
namespace {

/// Service ids that begin with this byte are handed out by the CM. IBA A3.2.3.
constexpr u64 assigned_prefix = 0x02ULL << 56;

} // namespace

Listener::Visit::Visit(const ServiceKey& service)
{
    const auto slot = manager->listeners.lock(service);
    listener_ = slot.find();
    if (listener_)
        listener_->visits_.enter();
}

Listener::Visit::~Visit()
{
    if (listener_)
        listener_->visits_.leave();
}

Result<ib_cm_id*> Listener::publish(u64 service_id, bool shareable)
{
    if (service_id >> 56 == assigned_prefix >> 56) {
        TRY(require(service_id == assigned_prefix, EINVAL));
        service_id += manager->assigned_services.add(1);
    }
    id_.service_id = network_order(service_id);

    auto slot = manager->listeners.lock(key());
    Listener* earlier = slot.find();
    if (!earlier) {
        slot.insert(*this);
        return &id_;
    }
    TRY(require(shareable, EBUSY));
    TRY(require(earlier->id_.cm_handler == id_.cm_handler && !earlier->id_.context, EINVAL));
    ++earlier->users_;
    return &earlier->id_;
}

bool Listener::withdraw()
{
    {
        auto slot = manager->listeners.lock(key());
        if (--users_ > 0)
            return false;
        slot.erase(*this);
    }
    visits_.close();
    return true;
}

} // namespace cmxx::mad

using namespace cmxx;

cmxx_lobby::Seating cmxx_lobby::seat(mad::Seat& seat, mad::Connection& request)
{
    const auto queue = queue_.lock();
    if (queue->closed || std::exchange(queue->missed, false))
        return Seating::try_again;
    if (queue->size == capacity)
        return Seating::full;
    seat.request = share(request);
    if (seat.was_admitted)
        queue->seats.push_front(seat);
    else
        queue->seats.push_back(seat);
    ++queue->size;
    return Seating::seated;
}

bool cmxx_lobby::admit()
{
    Ref<mad::Connection> request;
    {
        const auto queue = queue_.lock();
        mad::Seat* oldest = queue->seats.pop_front();
        queue->missed = !oldest;
        if (!oldest)
            return false;
        --queue->size;
        oldest->was_admitted = true;
        request = std::move(oldest->request);
    }
    request->resume();
    return true;
}

void cmxx_lobby::close()
{
    queue_.lock()->closed = true;
    while (admit())
        cond_resched();
}
