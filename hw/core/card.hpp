// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/core/events.hpp"
#include "hw/core/ports.hpp"
#include "hw/core/watchdog.hpp"

namespace cmxx::hermon {

/// A command that stays in force until the object goes.
class Setting : Pinned {
public:
    Setting(Commands& commands, prm::Command undo) : commands_(commands), undo_(undo) {}

    ~Setting()
    {
        if (in_force_)
            commands_.take_back({.opcode = undo_});
    }

    Result<> open(const Request& request)
    {
        TRY(commands_.run(request));
        in_force_ = true;
        return {};
    }

private:
    Commands& commands_;
    prm::Command undo_;
    bool in_force_ = false;
};

/// A card that is ready for queues. The members are the steps that bring it up, in their order.
class Card : Pinned {
public:
    explicit Card(pci_dev& pci) : chip(pci) {}

    /// Says which step failed.
    Result<> open();

    /// Null withdraws the listener, and waits for its calls to end.
    void set_listener(CardListener* listener);
    /// From the interrupt handlers.
    void dispatch(const prm::Eqe& event);

    /// Physical addresses of a doorbell page and its BlueFlame page, to map into a process.
    u64 uar_address(u32 uar) const
    {
        return chip.bar_start(prm::doorbell_bar) + u64{uar} * prm::page_size;
    }
    u64 blueflame_address(u32 uar) const { return uar_address(profile.uar_count + uar); }
    bool has_blueflame() const;

    Chip chip;
    Commands commands{chip};
    prm::FirmwareInfo firmware{};
    Loan firmware_area{commands, prm::Command::map_firmware_area,
                       prm::Command::unmap_firmware_area};
    Watchdog watchdog{chip, commands};
    prm::Capabilities capabilities{};
    Profile profile;
    Ports ports{chip, commands};

    Loan icm_page_tables{commands, prm::Command::map_icm_auxiliary,
                         prm::Command::unmap_icm_auxiliary};
    IcmTable eqs{chip, commands};
    ContextTable groups{chip, commands};
    TranslationTable mtts{chip, commands};
    ContextTable mpts{chip, commands};
    ContextTable cqs{chip, commands};
    ContextTable srqs{chip, commands};
    ContextTable qps{chip, commands}; ///< the special QPs are mapped already, and not handed out
    Setting hca{commands, prm::Command::close_hca};
    prm::AdapterInfo adapter{};

    Numbers pds;
    Numbers uars;
    Number kernel_uar;
    Registers doorbells; ///< the page of kernel_uar
    DmaPool doorbell_records;

    Atomic<CardListener*> port_listener;
    Directory qp_directory;
    Directory cq_directory;
    Directory srq_directory;
    Events events{*this};
    Setting special_qps{commands, prm::Command::configure_special_qps};

private:
    Result<> start_firmware();
    Result<> read_limits();
    Result<> map_tables();
    Result<> start_hca();
    Result<> open_resources();
    void report_port(unsigned port, bool active);
};

} // namespace cmxx::hermon
