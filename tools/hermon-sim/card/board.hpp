// SPDX-License-Identifier: GPL-2.0
/// What every part of the card works with, whatever state the firmware is in.
#pragma once

#include "card/pci.hpp"
#include "card/refusal.hpp"
#include "fabric/port.hpp"

namespace cmxx::sim {

/// Gives typed access to a class that reads and writes bytes at addresses.
template <class Bytewise> class Addressable {
public:
    template <class T> T load(u64 address) const
    {
        std::array<u8, sizeof(T)> bytes;
        self().read(address, bytes);
        return std::bit_cast<T>(bytes);
    }

    void store(u64 address, const auto& value) const
    {
        self().write(address, bytes_at(&value, sizeof value));
    }

private:
    friend Bytewise;
    Addressable() = default;

    const Bytewise& self() const { return static_cast<const Bytewise&>(*this); }
};

class Board : public Addressable<Board>, Pinned {
public:
    Board(Slot& slot, Adapter& adapter) : slot(slot), adapter(adapter), pci(slot) {}

    /// DMA. Refuses what is not RAM.
    void read(u64 address, std::span<u8> to) const;
    void write(u64 address, Bytes from) const;

    /// Logs and counts it.
    void report(std::string_view subject, const Refusal& refusal) const;

    /// How long the next piece of work should seem to take.
    Duration latency() const;

    Slot& slot;
    Adapter& adapter;
    Pci pci;
    Duration longest_latency{};
};

} // namespace cmxx::sim
