// SPDX-License-Identifier: GPL-2.0
/// The port mapper's netlink messages.
///
/// Every message numbers its attributes from one, without gaps, so both classes go by position.
#pragma once

#include "kernel/address.hpp"

namespace cmxx::iwarp {

/// Both sides name the protocol with this.
inline constexpr char protocol_name[] = "iWarpPortMapperUser";

/// The part of an address that the daemon knows about.
struct Endpoint {
    static Endpoint of(const Address& address)
    {
        return {address.host(), address.family, address.port()};
    }
    static Endpoint of(const __kernel_sockaddr_storage& raw) { return of(Address::of(raw)); }
    bool operator==(const Endpoint&) const = default;

    /// Gives `raw`, of the same family, this port, and this host unless it is the wildcard.
    void apply_to(__kernel_sockaddr_storage& raw) const;

    Gid host;
    u16 family;
    u16 port;
};

/// A message to the daemon.
class Message {
public:
    Message(int operation, u32 sequence);

    Message& add(u16 number) { return add(bytes_at(&number, sizeof(number)), sizeof(number)); }
    Message& add(u32 number) { return add(bytes_at(&number, sizeof(number)), sizeof(number)); }
    Message& add(const Address& address);
    /// Cut or padded to `size`, with the terminator.
    Message& add(const char* text, size_t size);

    int operation() const { return header_.nlmsg_type - IWPM_FIRST_TYPE; }
    u32 sequence() const { return header_.nlmsg_seq; }
    Bytes bytes() const { return bytes_at(&header_, header_.nlmsg_len); }

private:
    Message& add(Bytes value, size_t size);

    /// No message is longer than a query: two addresses and two numbers.
    static constexpr size_t capacity =
        4 * sizeof(nlattr) + 2 * sizeof(__kernel_sockaddr_storage) + 2 * sizeof(u32);

    nlmsghdr header_;
    std::array<u8, capacity> attributes_{};
    u16 count_ = 0;
};

/// The attributes of a message from the daemon. Each read takes the next, and fails with EINVAL if
/// it is missing or malformed.
class Fields {
public:
    /// Ignores attributes that it does not know, which a later daemon may add.
    static Result<Fields> parse(Bytes attributes);

    template <class Number> Result<Number> number()
    {
        Number value;
        __builtin_memcpy(&value, TRY(next(sizeof(value))).data(), sizeof(value));
        return value;
    }

    Result<Endpoint> endpoint();
    /// Without the terminator, which must come within `size` bytes.
    Result<Bytes> text(size_t size);
    Result<> expect_protocol_name();
    /// The highest version that both sides speak.
    Result<u16> version();

private:
    Result<Bytes> next(size_t least);

    std::array<Bytes, 6> values_;
    size_t read_ = 0;
};

} // namespace cmxx::iwarp
