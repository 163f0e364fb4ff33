// SPDX-License-Identifier: GPL-2.0
// From --server-addr, --server-addr-type, --device and --gid-index to socket addresses.
#pragma once

#include "rdma/address.hpp"
#include "transfer/options.hpp"

namespace cmxx::transfer {

struct Route {
    rdma::Address server;
    std::optional<rdma::Address> source; // none leaves the choice to the kernel
};

Route route_to_server(const Options& options);
std::vector<rdma::Address> listening_addresses(const Options& options);

} // namespace cmxx::transfer
