// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/descriptor.hpp"
#include "transfer/port.hpp"

namespace cmxx::transfer {

/// The way from this port to the one that a descriptor names.
ibv_ah_attr path_between(const Port& port, const ConnectionDescriptor& peer);

/// Exchanges greetings as datagrams. A connected queue pair cannot tell a stale descriptor from a
/// peer whose user is still copying files, because neither answers. A greeter answers at once.
class Greeter {
public:
    struct Heard {
        Greeting greeting;
        std::optional<ibv_ah_attr> way_back;
        std::uint32_t queue_pair;
    };

    Greeter(const Port& port, ibv_pd* domain);

    /// Best effort, as with any datagram.
    void send(const Greeting& greeting, ibv_ah_attr path, std::uint32_t queue_pair);
    std::optional<Heard> receive();

    [[nodiscard]] std::uint32_t number() const { return queue_pair_->qp_num; }

private:
    struct Datagram {
        ibv_grh header;
        Greeting::Bytes greeting;
    };
    struct Buffers {
        std::array<Datagram, 8> incoming;
        Greeting::Bytes outgoing;
    };

    void start();
    void post_receive(std::size_t index);

    std::uint8_t port_number_;
    std::unique_ptr<Buffers> buffers_ = std::make_unique<Buffers>();
    Region region_;
    CompletionQueue sent_;
    CompletionQueue received_;
    QueuePair queue_pair_;
};

} // namespace cmxx::transfer
