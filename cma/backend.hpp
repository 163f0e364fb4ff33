// SPDX-License-Identifier: GPL-2.0
/// What differs between InfiniBand, RoCE and iWARP. An id gets its back end with its device.
#pragma once

#include "cma/device.hpp"

namespace cmxx::cma {

/// Back ends have no state: what they need of an id is in its `transport`.
class Backend {
public:
    /// The GID table entry on `port` for the id's source address, if the port has that address.
    virtual Result<GidEntry> find_source(const DevicePort& port, Id& id) const = 0;
    /// The id's own end, or the other.
    virtual ib_gid gid_of(Id& id, bool source) const;

    /// Ends in Id::finish_route(), now or later, unless it fails.
    virtual Result<> resolve_route(Id& id, unsigned long timeout_ms) const = 0;
    /// Adds to a path from the consumer what only we can know.
    virtual Result<> complete_path(Id& id) const;

    virtual Result<> listen(Id& id, int backlog) const = 0;
    virtual Result<> connect(Id& id, const rdma_conn_param& parameters) const = 0;
    /// Without parameters, it completes a connection that the id itself asked for.
    virtual Result<> accept(Id& id, const rdma_conn_param* parameters) const = 0;
    virtual Result<> reject(Id& id, Bytes private_data, u8 reason) const = 0;
    virtual Result<> disconnect(Id& id) const = 0;
    virtual Result<> notify(Id& id, ib_event_type event) const = 0;
    virtual Result<> describe_qp(Id& id, ib_qp_attr& attributes, int& mask) const = 0;
    /// Ends the transport's id, and waits for its handler.
    virtual void close(Id& id) const = 0;

    /// Ends in Membership::record_outcome(), now or later, unless it fails.
    virtual Result<> join(Id& id, Membership& membership) const;
    /// Also undoes a join that failed.
    virtual void leave(Id& id, Membership& membership) const;

    /// Why an event of the route, the connection or a group is bad news.
    virtual abi::Cause cause_of(Id& id, const rdma_cm_event& event) const = 0;
    /// For an id that has a transport, and whose handler mutex is held.
    virtual std::optional<u8> count_sends(Id&) const { return {}; }
    virtual const char* reject_text(int reason) const = 0;
    /// The status of a rejection that the other side's consumer made.
    virtual int consumer_reject_status() const = 0;
    virtual iw_cm_id* iwarp_id(Id&) const { return nullptr; }

protected:
    constexpr Backend() = default;
    ~Backend() = default;
};

extern const Backend& infiniband_backend;
extern const Backend& roce_backend;
extern const Backend& iwarp_backend;

inline ib_gid Backend::gid_of(Id& id, bool source) const
{
    ib_gid gid{};
    (source ? rdma_addr_get_sgid : rdma_addr_get_dgid)(&id.link(), &gid);
    return gid;
}

inline Result<> Backend::complete_path(Id&) const
{
    return {};
}

inline Result<> Backend::join(Id&, Membership&) const
{
    return Error{ENOSYS};
}

inline void Backend::leave(Id&, Membership&) const {}

} // namespace cmxx::cma
