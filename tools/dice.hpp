// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace cmxx {

/// Choices that follow from a seed alone: the standard's distributions differ between libraries,
/// but its engines do not.
template <class Engine, class Number> class BasicDice {
public:
    explicit BasicDice(Number seed) : engine_(seed) {}

    std::uint32_t word() { return static_cast<std::uint32_t>(engine_()); }
    Number below(std::uint64_t limit) { return engine_() % limit; }
    bool chance(std::uint32_t percent) { return below(100) < percent; }

    /// At most `limit`, and as likely to be in one of the ten octaves below it as in another.
    Number scattered(Number limit) { return below((limit >> below(10)) + 1); }

    auto& among(auto& choices) { return *std::next(choices.begin(), below(choices.size())); }
    template <class T> T pick(std::initializer_list<T> choices) { return among(choices); }

    void fill(auto& bytes)
    {
        for (std::uint8_t& byte : bytes)
            byte = word();
    }

private:
    Engine engine_;
};

using Dice32 = BasicDice<std::mt19937, std::uint32_t>;
using Dice64 = BasicDice<std::mt19937_64, unsigned long long>;

} // namespace cmxx
