// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/options.hpp"
#include "rdma/address.hpp"

#include <sys/types.h>

namespace cmxx::bench {

/// A server in a child process, for runs with both ends on one host. Start it before this process
/// uses librdmacm: the kernel refuses commands on RDMA descriptors that were inherited.
class ServerProcess {
public:
    /// Returns once the server listens.
    explicit ServerProcess(const LifeOptions& options);
    ServerProcess(const ServerProcess&) = delete;
    ServerProcess& operator=(const ServerProcess&) = delete;
    ~ServerProcess();

    [[nodiscard]] const rdma::Address& address() const { return address_; }
    /// Throws if the server saw a failure.
    void stop();

private:
    ServerProcess() = default;

    pid_t pid_ = -1;
    int news_ = -1;
    rdma::Address address_;
};

} // namespace cmxx::bench
