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

/// `from` is the end that asks.
class Link : Pinned {
public:
    virtual ~Link() = default;

    /// Goes down if it was up, then up if both ends are willing.
    virtual void retrain() = 0;
    /// False if there is no room.
    virtual bool send(const LinkEnd& from, Packet packet) = 0;
    virtual bool congested(const LinkEnd& from) const = 0;
    /// Tells the far end that `from` may no longer be backed up.
    virtual void grant_credit(const LinkEnd& from) = 0;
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

/// A link within this process. The ends outlive it.
class Cable : public Link {
public:
    Cable(Scheduler& scheduler, LinkEnd& first, LinkEnd& second);
    ~Cable() override;

    void set_plugged(bool plugged);

    void retrain() override;
    bool send(const LinkEnd& from, Packet packet) override;
    bool congested(const LinkEnd& from) const override;
    void grant_credit(const LinkEnd& from) override;

private:
    struct Direction {
        Direction(Scheduler& scheduler, LinkEnd& from, LinkEnd& to);

        LinkEnd& from;
        LinkEnd& to;
        PacketQueue queue;
    };

    size_t index_of(const LinkEnd& from) const { return &from == &directions_[0].from ? 0 : 1; }
    void set_up(bool up);

    std::array<Direction, 2> directions_;
    bool plugged_ = true;
    bool up_ = false;
};

} // namespace cmxx::sim
