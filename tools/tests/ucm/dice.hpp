// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace cmxx::ucm {

class Dice {
public:
    explicit Dice(uint32_t seed) : engine_(seed) {}

    uint32_t any() { return engine_(); }
    uint32_t below(size_t limit) { return any() % limit; }
    bool percent(uint32_t chance) { return below(100) < chance; }
    auto& among(auto& choices) { return *std::next(choices.begin(), below(choices.size())); }

    template <class T> T pick(std::initializer_list<T> choices) { return among(choices); }

    void fill(auto& bytes)
    {
        for (uint8_t& byte : bytes)
            byte = any();
    }

private:
    std::mt19937 engine_;
};

} // namespace cmxx::ucm
