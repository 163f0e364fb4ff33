// SPDX-License-Identifier: GPL-2.0
/// An event in the form that Linux's interface gives it to consumers.
#pragma once

#include "mad/path.hpp"
#include "mad/proto/machine.hpp"

namespace cmxx::mad {

/// What an event needs from its connection, copied while that was locked.
struct EventSource {
    Route route;
    proto::Agreement agreement;
    /// For a request.
    ib_cm_id* listener = nullptr;
};

/// Points into the packet and into itself.
class ConsumerEvent : Pinned {
public:
    ConsumerEvent(proto::Event kind, const Packet& packet, const EventSource& source);
    const ib_cm_event& get() const { return event_; }

private:
    void describe_request(const Packet& packet, const EventSource& source);
    void describe_reply(const wire::Mad& mad, const EventSource& source);
    void describe_look_up(const Packet& packet, const EventSource& source);

    ib_cm_event event_{};
    sa_path_rec primary_;
    sa_path_rec alternate_;
};

} // namespace cmxx::mad
