// SPDX-License-Identifier: GPL-2.0
#include "cma/multicast.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

constexpr u32 multicast_qpn = 0xffffff;

Result<> describe_group(rdma_id_private& id, ib_sa_mcmember_rec& record, AddressVector& vector)
{
    TRY(id.options.agree_on_qkey(network_order(record.qkey)));
    // An AF_IB id has no interface, and InfiniBand needs none.
    const auto interface = interface_of(id.link()).take();
    return check(ib_init_ah_from_mcmember(id.id.device, id.id.port_num, &record, interface.get(),
                                          id.port().gid_type.load(), &vector));
}

} // namespace

void Membership::record_outcome(int outcome, const ib_sa_mcmember_rec& joined)
{
    const auto guard = id.qp_mutex.lock();
    status = outcome;
    record = joined;
    // One that is being left is no longer on the list.
    if (hook.linked() && !unreported.linked())
        id.memberships->unreported_.push_back(*this);
}

Result<> Memberships::join(rdma_id_private& id, const Address& group, u8 join_state, void* context)
{
    // The consumer attaches its QP to the group itself, so the id must not manage one.
    TRY(require(id.id.device && !id.id.qp && id.is_datagram() && group.size() &&
                    id.state.is(State::address_bound, State::address_resolved),
                EINVAL));
    auto membership =
        TRY(Box<Membership>::make(GFP_KERNEL_ACCOUNT, id, group, join_state, context));
    if (!id.memberships)
        id.memberships = TRY(Box<Memberships>::make(GFP_KERNEL_ACCOUNT));
    {
        const auto guard = id.qp_mutex.lock();
        id.memberships->all_.push_front(*membership);
    }
    // A handler that hears of the join may destroy the id, and the membership with it.
    Membership& joining = *membership.leak();
    const Result<> joined = id.backend().join(id, joining);
    if (!joined) {
        id.memberships->remove_newest(id, [&](Membership& each) { return &each == &joining; });
        id.history.blame(joined.status(), abi::Cause::join_failed, {.remote = &group});
    }
    return joined;
}

bool Memberships::remove_newest(rdma_id_private& id, const auto& matches)
{
    Box<Membership> leaving;
    bool in_handler = false;
    {
        const auto guard = id.qp_mutex.lock();
        for (Membership& each : all_) {
            if (matches(each)) {
                leaving = Box<Membership>::adopt(&each);
                break;
            }
        }
        if (!leaving)
            return false;
        leaving->hook.unlink();
        leaving->unreported.unlink();
        in_handler = reporting_ == leaving.get();
    }
    id.backend().leave(id, *leaving);
    if (in_handler)
        id.handler_mutex.lock().unlock();
    return true;
}

void Memberships::leave(rdma_id_private& id, const Address* group, const void* context)
{
    if (!id.memberships)
        return;
    id.memberships->remove_newest(id, [&](const Membership& each) {
        return group ? each.group.same_host(*group) && each.group.port() == group->port()
                     : each.context == context;
    });
}

void Memberships::leave_all(rdma_id_private& id)
{
    while (id.memberships && id.memberships->remove_newest(id, [](Membership&) { return true; }))
        cond_resched();
}

bool Memberships::report(rdma_id_private& id, Mutex::Guard& handler)
{
    for (;;) {
        rdma_cm_event event{};
        ib_sa_mcmember_rec record;
        Address group;
        {
            const auto guard = id.qp_mutex.lock();
            reporting_ = unreported_.pop_front();
            if (!reporting_)
                return false;
            event.status = reporting_->status;
            event.param.ud.private_data = reporting_->context;
            record = reporting_->record;
            group.assign(reporting_->group);
        }
        bool destroy = false;
        {
            AddressVector vector;
            if (!event.status)
                event.status = describe_group(id, record, vector).status();
            event.event =
                event.status ? RDMA_CM_EVENT_MULTICAST_ERROR : RDMA_CM_EVENT_MULTICAST_JOIN;
            if (event.status) {
                id.history.blame(event.status, abi::Cause::join_failed, {.remote = &group});
            } else {
                event.param.ud.ah_attr = vector;
                event.param.ud.qp_num = multicast_qpn;
                event.param.ud.qkey = id.options.qkey;
            }
            destroy = id.call_handler(event) != 0;
        }
        if (destroy) {
            id.destroy(handler);
            return true;
        }
    }
}

} // namespace cmxx::cma
