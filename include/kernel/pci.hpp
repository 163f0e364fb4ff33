// SPDX-License-Identifier: GPL-2.0
/// A PCI function, its registers and its interrupts.
#pragma once

#include "kernel/registration.hpp"

namespace cmxx {

using PciDriver = Registration<pci_driver, register_pci_driver, pci_unregister_driver>;

/// Enabled, with its BARs claimed. It does no DMA until pci_set_master().
class PciFunction : Pinned {
public:
    explicit PciFunction(pci_dev& pci) : pci_(pci), device_(*pci_device_of(&pci)) {}

    ~PciFunction()
    {
        if (claimed_)
            pci_release_regions(&pci_);
        if (enabled_)
            pci_disable_device(&pci_);
    }

    Result<> open(const char* driver)
    {
        TRY(check(pci_enable_device_mem(&pci_)));
        enabled_ = true;
        TRY(check(pci_request_regions(&pci_, driver)));
        claimed_ = true;
        return {};
    }

    pci_dev* get() const { return &pci_; }
    ::device& device() const { return device_; }
    u64 bar_start(unsigned bar) const { return pci_bar_start(&pci_, static_cast<int>(bar)); }
    u64 bar_size(unsigned bar) const { return pci_bar_size(&pci_, static_cast<int>(bar)); }

    /// Each writes one line of the kernel's log. Warnings are rate limited.
    [[gnu::format(printf, 2, 3)]] void inform(const char* format, ...) const
    {
        __builtin_va_list arguments;
        __builtin_va_start(arguments, format);
        log_device_info(&device_, format, &arguments);
        __builtin_va_end(arguments);
    }

    [[gnu::format(printf, 2, 3), gnu::cold]] void warn(const char* format, ...) const
    {
        __builtin_va_list arguments;
        __builtin_va_start(arguments, format);
        log_device_warning(&device_, format, &arguments);
        __builtin_va_end(arguments);
    }

    [[gnu::format(printf, 2, 3), gnu::cold]] void complain(const char* format, ...) const
    {
        __builtin_va_list arguments;
        __builtin_va_start(arguments, format);
        log_device_error(&device_, format, &arguments);
        __builtin_va_end(arguments);
    }

private:
    pci_dev& pci_;
    ::device& device_;
    bool enabled_ = false;
    bool claimed_ = false;
};

/// A part of a BAR. A register's type gives its width and byte order. A write reaches the device
/// after earlier writes to DMA memory do.
class Registers : Pinned {
public:
    ~Registers()
    {
        if (base_)
            pci_iounmap(pci_, base_);
    }

    Result<> open(const PciFunction& function, unsigned bar, u64 offset, u64 size)
    {
        const u64 bar_size = function.bar_size(bar);
        TRY(require(size && offset <= bar_size && size <= bar_size - offset, ENXIO));
        pci_ = function.get();
        base_ = static_cast<u8*>(pci_iomap_range(pci_, static_cast<int>(bar), offset, size));
        return require(base_, ENOMEM);
    }

    template <class Layout> Layout read(size_t offset) const
    {
        return std::bit_cast<Layout>(mmio_read32(base_ + offset));
    }

    template <class Layout> void write(size_t offset, const Layout& value) const
    {
        if constexpr (sizeof(Layout) == sizeof(u64))
            mmio_write64(base_ + offset, std::bit_cast<u64>(value));
        else
            mmio_write32(base_ + offset, std::bit_cast<u32>(value));
    }

private:
    pci_dev* pci_ = nullptr;
    u8* base_ = nullptr;
};

class MsixVectors : Pinned {
public:
    ~MsixVectors()
    {
        if (pci_)
            pci_free_irq_vectors(pci_);
    }

    /// Returns how many there are.
    Result<unsigned> open(const PciFunction& function, unsigned least, unsigned most)
    {
        const int count = pci_alloc_msix(function.get(), least, most);
        TRY(check(min(count, 0)));
        pci_ = function.get();
        return static_cast<unsigned>(count);
    }

private:
    pci_dev* pci_ = nullptr;
};

/// The handler of one vector.
class Interrupt : Pinned {
public:
    ~Interrupt() { close(); }

    void close()
    {
        if (owner_)
            free_irq(irq_, std::exchange(owner_, nullptr));
    }

    /// Calls `Run` on `owner`, with interrupts masked.
    template <auto Run, class Owner>
    Result<> open(const PciFunction& function, unsigned vector, const char* driver, Owner& owner)
    {
        const auto handler = [](int, void* context) {
            (static_cast<Owner*>(context)->*Run)();
            return IRQ_HANDLED;
        };
        snprintf(name_, sizeof name_, "%s-%u@%s", driver, vector, pci_name(function.get()));
        irq_ = pci_irq_vector(function.get(), vector);
        TRY(check(request_irq(irq_, handler, 0, name_, &owner)));
        owner_ = &owner;
        return {};
    }

    /// Holds calls back until resume(), and waits for one that is under way. These nest.
    void suspend() const
    {
        if (owner_)
            disable_irq(irq_);
    }
    void resume() const { enable_irq(irq_); }

    /// Waits for a call that is under way.
    void synchronize() const
    {
        if (owner_)
            synchronize_irq(irq_);
    }

private:
    void* owner_ = nullptr;
    unsigned irq_ = 0;
    char name_[36] = {};
};

} // namespace cmxx
