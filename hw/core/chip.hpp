// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/registers.hpp"
#include "kernel/lock.hpp"
#include "kernel/pci.hpp"
#include "kernel/work.hpp"

/// The driver of the ConnectX (Hermon). Each step of bringing a card up is an object whose open()
/// takes the step, and whose destructor undoes as much of it as was done.
namespace cmxx::hermon {

inline constexpr char driver_name[] = "hermon";

static_assert(PAGE_SIZE == prm::page_size, "a doorbell page is mapped as one page");

/// The PCI function, taken from any other driver and freshly reset.
class Chip : public PciFunction {
public:
    using PciFunction::PciFunction;
    ~Chip();

    Result<> open();

    /// The control BAR.
    const Registers& registers() const { return registers_; }

    /// Passes the result on, and logs "cannot `step`" if it is a failure.
    Result<> explain(const char* step, Result<> result) const;

    /// Cuts the card off from memory for good, so that all that it was lent can be freed. Sleeps.
    /// Only for Commands::give_up().
    void halt(const char* reason);
    /// Once this is true the card can no longer reach memory.
    bool halted() const { return halted_.load(); }

    /// For work that mends or reports a failure. Storage may be waiting for it in reclaim.
    workqueue_struct* repairs() const { return repairs_.get(); }
    /// `work` runs there after halt(). Null withdraws it.
    void set_alarm(delayed_work* work);

private:
    Result<> reset();

    WorkQueue repairs_;
    Registers registers_;
    bool owned_ = false;
    Atomic<bool> halted_;
    Guarded<delayed_work*, Mutex> alarm_{lock_class<"hermon.halt">};
};

} // namespace cmxx::hermon
