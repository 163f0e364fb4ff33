// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/faulty_siw.hpp"

namespace cmxx::test {
namespace {

constinit FaultySiw* active = nullptr;

} // namespace

template <auto Call, Operation Kind> void FaultySiw::intercept()
{
    device_.ops.*Call = [](auto* subject, auto... arguments) {
        if (!active->faults.strikes(Kind))
            return (active->real_.*Call)(subject, arguments...);
        // A driver that cannot answer a request still closes its connection.
        if constexpr (one_of(Kind, Operation::accept, Operation::reject))
            active->real_.iw_reject(subject, nullptr, 0);
        return -active->error;
    };
}

FaultySiw::FaultySiw()
    : device_(*ib_device_get_by_name("siw0", RDMA_DRIVER_UNKNOWN)), real_(device_.ops)
{
    active = this;
    intercept<&ib_device_ops::create_qp, Operation::qp_creation>();
    intercept<&ib_device_ops::modify_qp, Operation::qp_transition>();
    intercept<&ib_device_ops::iw_create_listen, Operation::listen>();
    intercept<&ib_device_ops::iw_connect, Operation::connect>();
    intercept<&ib_device_ops::iw_accept, Operation::accept>();
    intercept<&ib_device_ops::iw_reject, Operation::reject>();
}

FaultySiw::~FaultySiw()
{
    device_.ops = real_;
    ib_device_put(&device_);
}

} // namespace cmxx::test
