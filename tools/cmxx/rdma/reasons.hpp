// SPDX-License-Identifier: GPL-2.0
// What a peer means by the number in its refusal.
#pragma once

#include <string>

namespace cmxx::rdma {

struct Reason {
    /// Stable, for programs.
    std::string slug;
    /// To follow "the peer rejected the request:".
    std::string words;
};

inline constexpr int reject_no_listener = 8;

/// IBA 12.6.7.2. These two take any number.
Reason reject_reason(int number);
/// IBA 12.11.2: the answer to a datagram service look-up.
Reason look_up_status(int number);

} // namespace cmxx::rdma
