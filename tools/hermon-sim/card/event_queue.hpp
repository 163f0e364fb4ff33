// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "card/report_ring.hpp"
#include "hw/prm/registers.hpp"

namespace cmxx::sim {

class Hca;

class EventQueue : Pinned {
public:
    EventQueue(Hca& hca, u32 number, const prm::EqContext& context);

    /// An event that cannot be written breaks the queue.
    void push(const prm::Eqe& event);
    void ring(prm::EqDoorbell doorbell);
    prm::EqContext query() const;

private:
    void interrupt_if_armed();

    Hca& hca_;
    u32 number_;
    prm::EqContext context_;
    ReportRing ring_;
};

/// An event about the QP, CQ, SRQ or EQ with that number.
prm::Eqe queue_event(prm::EventType type, u32 number);

} // namespace cmxx::sim
