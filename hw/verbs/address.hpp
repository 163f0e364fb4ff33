// SPDX-License-Identifier: GPL-2.0
/// Addresses, in handles and in the paths of connected QPs.
#pragma once

#include "hw/prm/qp.hpp"
#include "hw/prm/wqe.hpp"
#include "hw/verbs/object.hpp"

namespace cmxx::hermon::verbs {

class Device;

/// `Route` is prm::AddressVector or prm::Path. These cover the fields that both have.
template <class Route>
Result<> encode_route(Device& device, u32 port, const rdma_ah_attr& address, Route& route);
template <class Route> rdma_ah_attr decode_route(u32 port, const Route& route);

/// Of the kernel; libmlx4 makes its own. Nothing here sleeps.
class AddressHandle : public Extension<AddressHandle, ib_ah> {
public:
    Result<> open(rdma_ah_init_attr* wanted, ib_udata*);
    Result<> query(rdma_ah_attr* address) const;

    const prm::AddressVector& vector() const { return vector_; }

private:
    prm::AddressVector vector_{};
};

} // namespace cmxx::hermon::verbs
