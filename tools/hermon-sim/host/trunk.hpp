// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bus/counters.hpp"
#include "fabric/link.hpp"
#include "host/stream.hpp"

namespace cmxx::sim {

/// A link to a switch in another process.
///
/// Each frame is a 16-bit length and that many bytes: a packet, or a `Greeting`.
class Trunk : public Link {
public:
    struct Home {
        Loop& loop;
        Counters& counters;
        u8 member;
        /// The port that leads to that member, or null if there can be no such member.
        std::function<LinkEnd*(u8 member)> port_towards;
        std::function<void(const Packet&)> arrived;
    };

    Trunk(const Home& home, FileDescriptor socket);
    ~Trunk() override;

    bool is_open() const { return stream_.is_open(); }

    void retrain() override;
    bool send(const LinkEnd& from, Packet packet) override;
    bool congested(const LinkEnd& /*from*/) const override { return congested_ && !stalled_; }
    void grant_credit(const LinkEnd& /*from*/) override {}

private:
    struct Greeting {
        u8 member;
        u8 willing;
    };

    void write_frame(Bytes contents);
    void greet(bool willing);
    size_t consume(std::string_view input);
    void greeted(Greeting greeting);
    void update_state();
    void made_progress();
    void give_up_waiting();
    void detach();

    const Home& home_;
    Stream stream_;
    Timer patience_;
    LinkEnd* port_ = nullptr;
    bool willing_ = false;
    bool peer_willing_ = false;
    bool up_ = false;
    bool congested_ = false;
    /// The peer has stopped reading. Its packets are dropped, so that it holds up nobody else's.
    bool stalled_ = false;
};

} // namespace cmxx::sim
