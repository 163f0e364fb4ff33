// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <random>

#include "base/types.hpp"

namespace cmxx::simulator {

/// The standard's distributions differ between libraries; its engines do not.
class Dice {
public:
    explicit Dice(u64 seed) : engine_(seed) {}

    u32 word() { return static_cast<u32>(engine_()); }
    u64 below(u64 limit) { return engine_() % limit; }
    bool chance(u32 percent) { return below(100) < percent; }

    /// At most `limit`, and as likely to be in one of the ten octaves below it as in another.
    u64 scattered(u64 limit) { return below((limit >> below(10)) + 1); }

    template <class T> T pick(std::initializer_list<T> choices)
    {
        return choices.begin()[below(choices.size())];
    }

private:
    std::mt19937_64 engine_;
};

} // namespace cmxx::simulator
