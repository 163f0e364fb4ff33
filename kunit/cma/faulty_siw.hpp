// SPDX-License-Identifier: GPL-2.0
/// siw0, with calls that fail on demand, for as long as this exists.
#pragma once

#include "kunit/cma/faults.hpp"
#include "kunit/cma/lab.hpp"

namespace cmxx::test {

class FaultySiw : Pinned {
public:
    FaultySiw();
    ~FaultySiw();

    int qps() const { return rdma_restrack_count(&device_, RDMA_RESTRACK_QP, true); }

    Faults faults;
    /// What a call fails with.
    int error = EIO;

private:
    template <auto Call, Operation Kind> void intercept();

    ib_device& device_;
    const ib_device_ops real_;
};

} // namespace cmxx::test
