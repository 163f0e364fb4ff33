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
