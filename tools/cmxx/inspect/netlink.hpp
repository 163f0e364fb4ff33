// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "owned.hpp"

#include <netlink/attr.h>
#include <netlink/netlink.h>

#include <functional>
#include <span>

namespace cmxx::inspect {

/// For libnl's calls, which return their own negative codes.
void check_netlink(int result, const char* action);

/// A socket to the kernel.
class Netlink {
public:
    /// A message's attributes, which live until the callback returns.
    struct Attributes {
        /// Null if there is none.
        [[nodiscard]] nlattr* find(int type) const { return nla_find(first, size, type); }

        const nlattr* first;
        int size;
    };
    struct Attribute {
        int type;
        std::span<const std::byte> value;
    };
    struct Request {
        int type;
        int flags = 0;
        /// The protocol's own. Each answer begins with one of the same size.
        std::span<const std::byte> header = {};
        Attribute attribute = {};
    };

    explicit Netlink(int protocol);

    /// Returns zero, or libnl's code for what went wrong.
    [[nodiscard]] int ask(const Request& request, const std::function<void(Attributes)>& take);
    [[nodiscard]] nl_sock* raw() const { return socket_.get(); }

private:
    Owned<nl_sock, nl_socket_free> socket_;
};

template <typename T> std::span<const std::byte> bytes_of(const T& object)
{
    return std::as_bytes(std::span(&object, 1));
}

} // namespace cmxx::inspect
