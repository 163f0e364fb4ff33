// SPDX-License-Identifier: GPL-2.0
#include "card/pci.hpp"

#include "hw/prm/registers.hpp"

namespace cmxx::sim {
namespace {

constexpr u32 command = 0x04;
constexpr u32 bus_master = 1 << 2;

constexpr u32 express = 0x60;
constexpr u32 msix = 0x9c;
constexpr u32 msix_control = msix + 2;
constexpr u32 msix_enabled = 1 << 15;
constexpr u32 msix_all_masked = 1 << 14;

enum VectorWord : u8 { address_low, address_high, data, mask };
constexpr u32 vector_size = 16;

/// Eight lanes at 5 GT/s.
constexpr u32 link = 8 << 4 | 2;

struct Register {
    u32 offset;
    u32 initial;
    u32 writable;
};

constexpr Register registers[] = {
    {0x00, prm::pci_device_qdr << 16 | prm::pci_vendor, 0},
    {command, 0x00100000, 0x0546}, // the status announces capabilities
    {0x08, 0x0c0600b0, 0},         // an InfiniBand controller, revision B0
    {0x0c, 0, 0xff},               // cache line size
    {0x10 + 4 * prm::control_bar, 0, ~(limits::control_bar_size - 1)},
    {0x10 + 4 * prm::doorbell_bar, 0, ~(limits::doorbell_bar_size - 1)},
    {0x2c, prm::pci_device_qdr << 16 | prm::pci_vendor, 0}, // subsystem
    {0x34, express, 0},
    {0x3c, 0, 0xff},                          // interrupt line; no pin
    {express, 2 << 16 | msix << 8 | 0x10, 0}, // a version 2 endpoint
    {express + 0x04, 0x00008001, 0},          // payloads of up to 256 bytes
    {express + 0x08, 0x2000, 0x7fff},         // device control
    {express + 0x0c, link, 0},                // link capabilities
    {express + 0x10, link << 16, 0x00cb},     // link status and control
    {express + 0x2c, 0x6, 0},                 // link speeds
    {msix, (limits::vectors - 1) << 16 | 0x11, (msix_enabled | msix_all_masked) << 16},
    {msix + 4, limits::msix_table | prm::control_bar, 0},
    {msix + 8, limits::msix_pending | prm::control_bar, 0},
};

bool is_in_table(u32 offset)
{
    return offset - limits::msix_table < limits::vectors * vector_size;
}

} // namespace

void Pci::reset()
{
    for (const Register& entry : registers) {
        for (unsigned byte = 0; byte < 4; ++byte) {
            config_[entry.offset + byte] = entry.initial >> 8 * byte;
            writable_[entry.offset + byte] = entry.writable >> 8 * byte;
        }
    }
    vectors_.fill({0, 0, 0, 1});
    pending_.reset();
}

u32 Pci::read_config(u32 offset, unsigned size) const
{
    u32 value = 0;
    for (size_t byte = 0; byte < min(size, 4) && offset + byte < config_size; ++byte)
        value |= u32{config_[offset + byte]} << 8 * byte;
    return value;
}

void Pci::write_config(u32 offset, unsigned size, u32 value)
{
    for (size_t byte = 0; byte < min(size, 4) && offset + byte < config_size; ++byte) {
        const u8 writable = writable_[offset + byte];
        u8& stored = config_[offset + byte];
        stored = (stored & ~writable) | (value >> 8 * byte & writable);
    }
    for (u32 vector = 0; vector < limits::vectors; ++vector)
        send_if_pending(vector);
}

bool Pci::is_bus_master() const
{
    return read_config(command, 2) & bus_master;
}

bool Pci::is_msix(u32 offset)
{
    return is_in_table(offset) || offset - limits::msix_pending < limits::vectors / 8;
}

u32 Pci::read_msix(u32 offset) const
{
    if (is_in_table(offset))
        return vectors_[(offset - limits::msix_table) / vector_size][offset % vector_size / 4];
    const size_t first = size_t{offset - limits::msix_pending} * 8;
    return (pending_ >> first & decltype(pending_){~0U}).to_ulong();
}

void Pci::write_msix(u32 offset, u32 value)
{
    if (!is_in_table(offset))
        return;
    const u32 vector = (offset - limits::msix_table) / vector_size;
    vectors_[vector][offset % vector_size / 4] = value;
    send_if_pending(vector);
}

void Pci::interrupt(u32 vector)
{
    if (!(read_config(msix_control, 2) & msix_enabled))
        return;
    pending_[vector] = true;
    send_if_pending(vector);
}

void Pci::send_if_pending(u32 vector)
{
    const Vector& entry = vectors_[vector];
    if (!pending_[vector] || entry[mask] & 1 || !is_bus_master() ||
        (read_config(msix_control, 2) & (msix_enabled | msix_all_masked)) != msix_enabled)
        return;
    pending_[vector] = false;
    slot_.interrupt(u64{entry[address_high]} << 32 | entry[address_low], entry[data]);
}

} // namespace cmxx::sim
