// SPDX-License-Identifier: GPL-2.0
/// The doorbell BAR. Which page is written tells the card who is asking.
#pragma once

#include "card/hca.hpp"

namespace cmxx::sim {

class Doorbells {
public:
    /// One word, as it lies in memory.
    void write(Hca& hca, u32 offset, Be32 word);

private:
    /// A WQE on its way into a BlueFlame buffer, whose words may come in any order.
    struct Flame {
        u64 words_seen = 0;
        std::array<Be32, sizeof(prm::ControlSegment) / 4> control{};
    };

    void write_blueflame(Hca& hca, u32 offset, Be32 word);

    /// By page.
    std::unordered_map<u32, Be32> cq_first_halves_;
    /// By buffer.
    std::unordered_map<u32, Flame> flames_;
};

} // namespace cmxx::sim
