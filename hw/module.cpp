// SPDX-License-Identifier: GPL-2.0
#include "hw/core/card.hpp"
#include "hw/verbs/device.hpp"

namespace cmxx::hermon {
namespace {

/// The driver on one card.
struct Binding {
    explicit Binding(pci_dev& pci) : card(pci) {}

    Result<> open_device()
    {
        device = TRY(Box<verbs::Device>::make(GFP_KERNEL, card));
        return device->open();
    }

    Card card;
    Box<verbs::Device> device; ///< made only for a card that is up
};

Result<> probe(pci_dev& pci)
{
    auto binding = TRY(Box<Binding>::make(GFP_KERNEL, pci));
    TRY(binding->card.open());
    TRY(binding->card.chip.explain("register the device", binding->open_device()));
    pci_set_drvdata(&pci, binding.leak());
    return {};
}

void remove(pci_dev* pci)
{
    deallocate(static_cast<Binding*>(pci_get_drvdata(pci)));
    pci_set_drvdata(pci, nullptr);
}

constexpr auto cards = [] {
    std::array<pci_device_id, prm::pci_devices.size() + 1> table{};
    for (size_t i = 0; i < prm::pci_devices.size(); ++i) {
        table[i].vendor = prm::pci_vendor;
        table[i].device = prm::pci_devices[i];
        table[i].subvendor = table[i].subdevice = PCI_ANY_ID;
    }
    return table;
}();

struct Module {
    Result<> start()
    {
        driver.entry.name = driver_name;
        driver.entry.id_table = cards.data();
        driver.entry.probe = [](pci_dev* pci, const pci_device_id*) {
            return probe(*pci).status();
        };
        driver.entry.remove = remove;
        // The next kernel's driver needs the card given back, and its own memory left alone.
        driver.entry.shutdown = remove;
        // The card loses its firmware's state with its power.
        driver.entry.suspend = [](pci_dev* pci, pm_message) {
            remove(pci);
            return 0;
        };
        driver.entry.resume = [](pci_dev* pci) { return probe(*pci).status(); };
        return driver.open();
    }

    PciDriver driver;
};

constinit Global<Module> instance;

} // namespace
} // namespace cmxx::hermon

int cmxx_module_start()
{
    return cmxx::hermon::instance.start().status();
}

void cmxx_module_stop()
{
    cmxx::hermon::instance.stop();
}
