// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/core/commands.hpp"
#include "hw/prm/firmware.hpp"

namespace cmxx::hermon {

/// Whoever builds on a card.
class CardListener {
public:
    /// In an interrupt handler. The port is one of the card's.
    virtual void on_port_change(unsigned port, bool active) = 0;
    /// Once, from a work item, after the card was halted. Nothing will complete any more.
    virtual void on_failure() = 0;

protected:
    ~CardListener() = default;
};

/// Looks out for a catastrophic error, and tells the listener when the card has been halted.
class Watchdog : Pinned {
public:
    Watchdog(Chip& chip, Commands& commands);
    ~Watchdog();

    Result<> open(const prm::FirmwareInfo& firmware);

    /// Null withdraws the listener, and waits for its on_failure().
    void set_listener(CardListener* listener);
    /// Has the card halted soon. From any context.
    void condemn(const char* reason);

private:
    void inspect();
    const char* find_fault() const;

    Chip& chip_;
    Commands& commands_;
    Registers error_buffer_;
    u32 error_words_ = 0;
    Atomic<const char*> verdict_;
    Guarded<CardListener*, Mutex> listener_{lock_class<"hermon.listener">};
    delayed_work work_{};
};

} // namespace cmxx::hermon
