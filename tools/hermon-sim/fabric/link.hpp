// SPDX-License-Identifier: GPL-2.0
/// What joins two ports.
#pragma once

#include "bus/timer.hpp"
#include "fabric/packet.hpp"

#include <deque>

namespace cmxx::sim {

class Link;

/// A port as its link sees it.
class LinkEnd : Pinned {
public:
    virtual ~LinkEnd() = default;

    /// Whether this end would train.
    virtual bool willing() const = 0;
    virtual void link_changed(bool up) = 0;
    virtual void receive(Packet packet) = 0;
    /// Whether what is sent to this end would pile up behind it.
    virtual bool backed_up() const { return false; }
    /// There is room on the link again.
    virtual void ready() {}

    /// Null without a cable.
    Link* link = nullptr;
};

/// Delivers packets in order, from the scheduler, so that nobody is called back while sending.
class PacketQueue {
public:
    PacketQueue(Scheduler& scheduler, std::function<void(Packet)> deliver,
                std::function<void()> relieved);

    /// False if the queue is full.
    bool push(Packet packet, Duration delay = {});
    void clear();
    /// Senders that can wait should, until `relieved` is called.
    bool congested() const { return congested_; }

private:
    struct Entry {
        Duration due;
        Packet packet;
    };

    void deliver_first();
    void relieve();

    Scheduler& scheduler_;
    std::function<void(Packet)> deliver_;
    std::function<void()> relieved_;
    std::deque<Entry> entries_;
    Timer timer_;
    bool congested_ = false;
};

} // namespace cmxx::sim
