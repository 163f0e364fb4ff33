// SPDX-License-Identifier: GPL-2.0
#include "hw/core/watchdog.hpp"

#include "kernel/work.hpp"

namespace cmxx::hermon {
namespace {

/// A card that has failed may be unable to send an event about it.
constexpr unsigned long inspection_interval = 5UL * HZ;
constexpr u32 most_error_words = 64;

} // namespace

Watchdog::Watchdog(Chip& chip, Commands& commands) : chip_(chip), commands_(commands)
{
    bind_delayed_work<&Watchdog::work_, &Watchdog::inspect>(*this);
}

Watchdog::~Watchdog()
{
    chip_.set_alarm(nullptr);
    cancel_delayed_work_sync(&work_);
}

Result<> Watchdog::open(const prm::FirmwareInfo& firmware)
{
    error_words_ = min(most_error_words, firmware.error_buffer_words);
    TRY(error_buffer_.open(chip_, firmware.error_buffer_bar.bar(), firmware.error_buffer_offset,
                           error_words_ * sizeof(u32)));
    chip_.set_alarm(&work_);
    queue_delayed_work(chip_.repairs(), &work_, inspection_interval);
    return {};
}

void Watchdog::set_listener(CardListener* listener)
{
    *listener_.lock() = listener;
    if (listener && chip_.halted())
        mod_delayed_work(chip_.repairs(), &work_, 0);
}

void Watchdog::condemn(const char* reason)
{
    verdict_.store(reason);
    mod_delayed_work(chip_.repairs(), &work_, 0);
}

void Watchdog::inspect()
{
    if (!chip_.halted()) {
        if (const char* fault = find_fault())
            commands_.give_up(fault);
    }
    if (!chip_.halted()) {
        queue_delayed_work(chip_.repairs(), &work_, inspection_interval);
        return;
    }
    const auto listener = listener_.lock();
    if (*listener)
        std::exchange(*listener, nullptr)->on_failure();
}

const char* Watchdog::find_fault() const
{
    if (error_buffer_.read<u32>(0) == 0)
        return verdict_.load();
    if (!pci_device_is_present(chip_.get()))
        return "the card is gone from the bus";
    for (u32 word = 0; word < error_words_; ++word) {
        if (const u32 value = error_buffer_.read<Be32>(word * sizeof(u32)))
            chip_.complain("word %u of the error buffer is %#010x", word, value);
    }
    return "catastrophic error";
}

} // namespace cmxx::hermon
