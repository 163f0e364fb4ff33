// SPDX-License-Identifier: GPL-2.0
/// Finding a destination by asking the subnet administrator who offers a service.
#pragma once

#include "kernel/account.hpp"
#include "kernel/table.hpp"

namespace cmxx::cma {

struct rdma_id_private;

/// Its id holds it, for the sake of the records. It holds its id only until the query ends.
class ServiceQuery : public Counted<ServiceQuery> {
public:
    /// Ends in Notice::service_done, unless it fails.
    static Result<> start(rdma_id_private& id, const rdma_ucm_ib_service& wanted);

    explicit ServiceQuery(rdma_id_private& id);
    ~ServiceQuery();

    /// For that notice: makes the first record the id's destination, and returns the status.
    int apply_to(rdma_id_private& id);
    void cancel();

    u64 serial() const { return serial_; }
    TableHook by_serial;

private:
    Result<> ask(rdma_id_private& id, const rdma_ucm_ib_service& wanted);
    static void on_answer(int status, sa_service_rec* records, unsigned count, void* ticket);
    Result<> store(std::span<const sa_service_rec> records);
    Ref<rdma_id_private> end();

    const u64 serial_;
    Account account_;
    Guarded<Ref<rdma_id_private>, TaskSpinLock> waiter_{lock_class<"rdma_cm.service_query">};
    ib_sa_query* query_ = nullptr;
    int query_id_ = 0;
    int status_ = 0;
    Box<sa_service_rec> records_;
    size_t count_ = 0;
};

} // namespace cmxx::cma
