// SPDX-License-Identifier: GPL-2.0
/// An id's life on a device that may fail, lived as a careful consumer would.
///
/// Each call must give an error or one event, and fail only after a fault that a retry does not
/// hide. An end that is told of a failure is destroyed, and its peer must then hear of that.
#pragma once

#include "kunit/cma/end.hpp"
#include "kunit/cma/faults.hpp"

namespace cmxx::test {

struct Setting {
    Kind client{};
    Kind server{};
    /// Whether rdma_cm manages a QP for each end.
    bool qps = true;
    Address listen_on;
    /// With the listener's port, unless it has one of its own.
    Address to;
    bool server_rejects = false;
};

class Trial : Pinned {
public:
    Trial(const Setting& setting, const Faults& faults)
        : setting_(setting), faults_(faults), client_(setting.client), listener_(setting.server)
    {
    }

    /// A connection and its end, or a look-up.
    void converse();
    /// `broadcast` is the partition's group, which IPoIB's link address would name.
    void join(const Address& group, const Gid& broadcast);

private:
    bool went_well(bool well) const;
    bool succeeds(int status) const { return went_well(status == 0); }
    bool gets(End& end, rdma_cm_event_type good, rdma_cm_event_type bad) const;
    bool equip(End& end) const { return !setting_.qps || succeeds(end.create_qp()); }
    bool is_look_up() const { return setting_.client.qp_type == IB_QPT_UD; }
    rdma_cm_event_type refusal() const;

    bool ask();
    bool answer();
    bool confirm();
    void part();

    const Setting& setting_;
    const Faults& faults_;
    /// In this order: siw keeps a client's QP until its request is answered or the server is gone.
    End client_;
    End listener_;
    End* server_ = nullptr;
};

} // namespace cmxx::test
