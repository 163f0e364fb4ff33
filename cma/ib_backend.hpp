// SPDX-License-Identifier: GPL-2.0
/// Connections through ib_cm, which InfiniBand and RoCE have in common.
#pragma once

#include "cma/backend.hpp"
#include "cma/ip_header.hpp"
#include "cma/partition.hpp"

namespace cmxx::cma {

class IbBackend : public Backend {
public:
    Result<> listen(Id& id, int backlog) const override;
    Result<> connect(Id& id, const rdma_conn_param& parameters) const override;
    Result<> accept(Id& id, const rdma_conn_param* parameters) const override;
    Result<> reject(Id& id, Bytes private_data, u8 reason) const override;
    Result<> disconnect(Id& id) const override;
    Result<> notify(Id& id, ib_event_type event) const override;
    Result<> describe_qp(Id& id, ib_qp_attr& attributes, int& mask) const override;
    void close(Id& id) const override;
    abi::Cause cause_of(Id& id, const rdma_cm_event& event) const override;
    std::optional<u8> count_sends(Id& id) const override;
    const char* reject_text(int reason) const override { return ibcm_reject_msg(reason); }
    int consumer_reject_status() const override { return IB_CM_REJ_CONSUMER_DEFINED; }

    /// Where a request came in, as both kinds of request describe it.
    struct Arrival {
        DevicePort& port;
        u16 pkey;
        const ib_gid_attr* source;
        /// Null for a look-up.
        const sa_path_rec* path;
    };

    /// The interface that a request for `local` came in on. Fails with EAGAIN if it would have to
    /// block and may not.
    virtual Result<Ref<net_device>> arrival_interface(const Arrival& arrival, const Address& local,
                                                      bool may_block) const = 0;

    /// The handlers of a listening ib_cm_id, and of any other.
    static int on_request(ib_cm_id* request, const ib_cm_event* event);
    static int on_event(ib_cm_id* transport, const ib_cm_event* event);

    /// Sends a REQ or a SIDR_REQ from the id's transport, which is idle.
    static Result<> request(Id& id, const rdma_conn_param& parameters);
    /// The failure that the id's PathClaim held back, once it is known to stand.
    static std::optional<rdma_cm_event> review_path(Id& id);

    /// Makes `transport` the id's own.
    static void adopt(Id& id, ib_cm_id& transport);
    /// Gives an id that has no Q_Key its port space's.
    static Result<> ensure_qkey(Id& id);
    static Result<> read_broadcast_group(Id& id, ib_sa_mcmember_rec& record);
    /// How much of a request's private data is ours.
    static size_t header_size(Id& id) { return id.source().family == AF_IB ? 0 : sizeof(IpHeader); }

protected:
    static abi::Cause cause_of_no_path(Id& id, int status);

    constexpr IbBackend() = default;
    ~IbBackend() = default;
};

} // namespace cmxx::cma
