// SPDX-License-Identifier: GPL-2.0
/// iwpmd's end of the netlink socket. It shares no code with the module's end.
#pragma once

#include "kunit/cma/iwarp/fakes.hpp"

namespace cmxx::test {

/// Text in an attribute, padded with zeros to its size.
template <size_t Size> struct Text {
    char text[Size];
};

inline constexpr Text<20> protocol{"iWarpPortMapperUser"};

/// The attributes of a message.
struct Body {
    /// Numbers them from one.
    template <class... Value> static Body of(const Value&... values)
    {
        Body body;
        u16 type = 0;
        (body.put(++type, bytes_at(&values, sizeof(values))), ...);
        return body;
    }

    void put(u16 type, Bytes value);
    Bytes bytes() const { return bytes_at(data.data(), size); }

    std::array<u8, 580> data{};
    u32 size = 0;
};

class FakeDaemon : Pinned {
public:
    static Result<Box<FakeDaemon>> start();
    ~FakeDaemon() { stop(); }
    void stop();

    /// Returns the module's verdict on the message.
    int send_bytes(int operation, Bytes attributes);
    template <class... Value> [[gnu::noinline]] int send(int operation, const Value&... values)
    {
        return send_bytes(operation, Body::of(values...).bytes());
    }

    /// Waits for a message, which must be this one.
    template <class... Value> [[gnu::noinline]] bool expect(int operation, const Value&... values)
    {
        return receive(operation) && EXPECT_EQ(attributes(), Body::of(values...).bytes());
    }
    bool receive(int operation);
    bool hears_nothing();

    /// Of the last message received, and of the last sent.
    u32 their_sequence() const { return received_.header.nlmsg_seq; }
    u32 our_sequence() const { return sequence_; }

    void greet(u16 version = IWPM_UABI_VERSION);
    int accept_registration(u16 version = IWPM_UABI_VERSION);

private:
    struct Packet {
        nlmsghdr header;
        std::array<u8, 580> payload;
    };

    Bytes attributes() const;
    bool poll(Packet& packet);

    socket* socket_ = nullptr;
    u32 sequence_ = 500;
    Packet sent_{};
    Packet received_{};
    /// What arrived while send_bytes() was looking for its verdict.
    std::array<Packet, 4> early_{};
    size_t early_count_ = 0;
    size_t early_taken_ = 0;
};

} // namespace cmxx::test
