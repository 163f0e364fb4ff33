// SPDX-License-Identifier: GPL-2.0
#include "hw/core/chip.hpp"

#include "hw/core/poll_until.hpp"

namespace cmxx::hermon {
namespace {

namespace control = prm::control;

constexpr unsigned semaphore_seconds = 10;
constexpr unsigned reappear_seconds = 2;
constexpr u64 any_address = ~0ULL;
constexpr unsigned longest_dma_segment = 1U << 30;

} // namespace

Chip::~Chip()
{
    if (!owned_ || !pci_device_is_present(get()))
        return;
    pci_clear_master(get());
    // A halted card still believes in the memory that it was lent.
    if (halted())
        ignore(reset());
    registers_.write(control::ownership, u32{0});
    msleep(control::release_settle_ms);
}

Result<> Chip::open()
{
    TRY(explain("make a workqueue", repairs_.open("hermon_repairs", WQ_MEM_RECLAIM, 0)));
    TRY(explain("enable the PCI function", PciFunction::open(driver_name)));
    TRY(explain("use 64-bit DMA", check(dma_set_mask_and_coherent(&device(), any_address))));
    dma_set_max_seg_size(&device(), longest_dma_segment);
    TRY(explain("map the registers", registers_.open(*this, prm::control_bar, 0, control::size)));

    owned_ = registers_.read<u32>(control::ownership) == 0;
    TRY(explain("take the card from its owner", require(owned_, EBUSY)));
    TRY(reset());
    pci_set_master(get());
    return {};
}

Result<> Chip::explain(const char* step, Result<> result) const
{
    if (!result)
        complain("cannot %s: %pe", step, pointer_or_error<void>(result.error()));
    return result;
}

/// The reset clears the configuration space too.
Result<> Chip::reset()
{
    // A program that is burning the flash holds the semaphore.
    const bool is_ours = poll_until(
        semaphore_seconds, [&] { return registers_.read<u32>(control::reset_semaphore) == 0; });
    TRY(explain("take the reset semaphore", require(is_ours, EBUSY)));

    pci_cfg_access_lock(get());
    const Undo unlock([&] { pci_cfg_access_unlock(get()); });
    if (const Result<> saved = check(pci_save_state(get())); !saved) {
        registers_.write(control::reset_semaphore, u32{0});
        return explain("save the PCI configuration", saved);
    }

    registers_.write(control::reset, network_order(control::reset_request));
    msleep(control::reset_settle_ms);
    const bool is_back = poll_until(reappear_seconds, [&] { return pci_device_is_present(get()); });
    TRY(explain("find the card after its reset", require(is_back, ENODEV)));
    pci_restore_state(get());
    return {};
}

void Chip::halt(const char* reason)
{
    const auto alarm = alarm_.lock();
    if (halted())
        return;
    complain("%s; the card is halted until the driver is bound to it again", reason);
    pci_clear_master(get());
    // This reads from the card, which also pushes out the writes that it had already posted.
    pci_wait_for_pending_transaction(get());
    halted_.exchange(true);
    if (*alarm)
        mod_delayed_work(repairs(), *alarm, 0);
}

void Chip::set_alarm(delayed_work* work)
{
    *alarm_.lock() = work;
}

} // namespace cmxx::hermon
