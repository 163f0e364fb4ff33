// SPDX-License-Identifier: GPL-2.0
/// The generic netlink family that `cmxx list`, `why` and `stats` read; see abi/inspection.hpp.
#pragma once

#include "kernel/registration.hpp"

namespace cmxx::cma {

class Netlink {
public:
    Result<> open();

private:
    std::array<genl_ops, 3> commands_{};
    Registration<genl_family, genl_register_family, genl_unregister_family> family_;

    friend class Dump;
};

} // namespace cmxx::cma
