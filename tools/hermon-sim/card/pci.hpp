// SPDX-License-Identifier: GPL-2.0
/// The card's configuration space and MSI-X table.
#pragma once

#include "bus/function.hpp"
#include "card/limits.hpp"

#include <bitset>

namespace cmxx::sim {

class Pci {
public:
    explicit Pci(Slot& slot) : slot_(slot) { reset(); }

    void reset();
    u32 read_config(u32 offset, unsigned size) const;
    void write_config(u32 offset, unsigned size, u32 value);
    bool is_bus_master() const;

    /// Whether a word of the control BAR belongs to MSI-X.
    static bool is_msix(u32 offset);
    u32 read_msix(u32 offset) const;
    void write_msix(u32 offset, u32 value);

    /// Sends the vector's message, or leaves it pending while it is masked. There is no INTx.
    void interrupt(u32 vector);

private:
    static constexpr size_t config_size = 256;

    /// The low and high address, the data and the mask.
    using Vector = std::array<u32, 4>;

    void send_if_pending(u32 vector);

    Slot& slot_;
    std::array<u8, config_size> config_{};
    std::array<u8, config_size> writable_{};
    std::array<Vector, limits::vectors> vectors_{};
    std::bitset<limits::vectors> pending_;
};

} // namespace cmxx::sim
