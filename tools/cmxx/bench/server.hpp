// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/handshake.hpp"
#include "rdma/devices.hpp"

#include <string>
#include <unordered_map>
#include <vector>

namespace cmxx::bench {

struct ServerTally {
    unsigned accepted = 0;
    unsigned failed = 0;
    /// Connections whose disconnect had not arrived when the server stopped.
    unsigned still_open = 0;
};

/// Accepts every request, and answers every disconnect.
class Server {
public:
    /// Starts listening.
    explicit Server(const LifeOptions& options);

    /// Returns on Ctrl-C or SIGTERM.
    void serve();

    [[nodiscard]] rdma::Address address() const { return listeners_.front().local_address(); }
    [[nodiscard]] ServerTally tally() const;
    /// Throws if any connection failed.
    void check_tally() const;

private:
    void handle(rdma::Event event);
    void accept(rdma::Id& id, const rdma_cm_event& request);

    const LifeOptions& options_;
    rdma::Channel channel_;
    rdma::Devices devices_;
    std::vector<rdma::Id> listeners_;
    std::unordered_map<const rdma_cm_id*, rdma::Id> connections_;
    QpNumbers qp_numbers_{QpNumbers::Side::server};
    ServerTally tally_;
    std::string first_failure_;
};

} // namespace cmxx::bench
