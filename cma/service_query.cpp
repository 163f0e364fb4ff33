// SPDX-License-Identifier: GPL-2.0
#include "cma/service_query.hpp"

#include "cma/module.hpp"
#include "kernel/services.hpp"

namespace cmxx::cma {
namespace {

/// Linux's, since the call has no way to choose one.
constexpr unsigned long timeout_ms = 2000;

} // namespace

ServiceQuery::ServiceQuery(Id& id) : serial_(manager->service_queries.next_serial())
{
    *waiter_.lock() = share(id);
}

ServiceQuery::~ServiceQuery() = default;

Result<> ServiceQuery::start(Id& id, const rdma_ucm_ib_service& wanted)
{
    TRY(require(id.id.device, EINVAL));
    auto step = TRY(id.advance(State::address_bound, State::service_query));
    TRY(require(rdma_cap_ib_sa(id.id.device, id.id.port_num), EOPNOTSUPP));
    RouteExtras* extras = TRY(id.ensure_route_extras());
    // The answer can come, and the consumer destroy the id, before the call returns.
    const auto query = TRY(make_ref<ServiceQuery>(GFP_KERNEL_ACCOUNT, id));
    extras->service_query = query;
    TRY(query->ask(id, wanted));
    step.commit();
    return {};
}

Result<> ServiceQuery::ask(Id& id, const rdma_ucm_ib_service& wanted)
{
    sa_service_rec pattern{};
    u64 fields = 0;
    if (wanted.flags & RDMA_USER_CM_IB_SERVICE_FLAG_ID) {
        pattern.id = network_order<u64>(wanted.service_id);
        fields |= IB_SA_SERVICE_REC_SERVICE_ID;
    }
    if (wanted.flags & RDMA_USER_CM_IB_SERVICE_FLAG_NAME) {
        // The administrator compares every byte, so those after the name's end must be zero.
        for (size_t at = 0; at < sizeof(pattern.name) - 1 && wanted.service_name[at]; ++at)
            pattern.name[at] = wanted.service_name[at];
        fields |= IB_SA_SERVICE_REC_SERVICE_NAME;
    }

    void* ticket = manager->service_queries.open(*this);
    query_id_ = -EOPNOTSUPP;
    if constexpr (KERNEL_HAS_IB_SERVICES)
        query_id_ = ib_sa_service_rec_get(&manager->subnet_client.entry, id.id.device,
                                          id.id.port_num, &pattern, fields, timeout_ms, GFP_KERNEL,
                                          on_answer, ticket, &query_);
    if (query_id_ >= 0)
        return {};
    manager->service_queries.close(ticket);
    end();
    return check(query_id_);
}

void ServiceQuery::on_answer(int status, sa_service_rec* records, unsigned count, void* ticket)
{
    const Ref<ServiceQuery> query = manager->service_queries.close(ticket);
    if (!query)
        return;
    query->status_ = status ?: query->store({records, count}).status();
    query->end()->raise_later(Notice::service_done);
}

Result<> ServiceQuery::store(std::span<const sa_service_rec> records)
{
    TRY(require(!records.empty(), ENOENT));
    void* memory =
        account_.pay_for([&](Gfp flags) { return kmalloc(records.size_bytes(), flags); });
    TRY(require(memory, ENOMEM));
    __builtin_memcpy(memory, records.data(), records.size_bytes());
    records_ = Box<sa_service_rec>::adopt(static_cast<sa_service_rec*>(memory));
    count_ = records.size();
    // ib_core leaves these as it found them on the heap, and programs get whole records.
    for (sa_service_rec& record : std::span(records_.get(), count_))
        __builtin_memset(record.reserved, 0, sizeof(record.reserved));
    return {};
}

Ref<Id> ServiceQuery::end()
{
    return std::exchange(*waiter_.lock(), {});
}

void ServiceQuery::cancel()
{
    // Once it has ended, ib_core may give its number and its address to another query.
    if (const auto waiter = waiter_.lock(); *waiter)
        ib_sa_cancel_query(query_id_, query_);
}

int ServiceQuery::apply_to(Id& id)
{
    if (status_)
        return status_;
    auto gid = std::bit_cast<ib_gid>(records_->gid);
    Address& destination = id.destination();
    destination.assign(Address::any(AF_IB));
    destination.set_host(Gid::of(gid));
    destination.pkey = network_order(records_->pkey);
    destination.ib.service_id = network_order(records_->id);
    rdma_addr_set_dgid(&id.link(), &gid);
    ib_addr_set_pkey(&id.link(), destination.pkey);
    set_services(id.id.route, {records_.get(), count_});
    return 0;
}

} // namespace cmxx::cma
