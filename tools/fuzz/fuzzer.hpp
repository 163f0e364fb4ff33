// SPDX-License-Identifier: GPL-2.0
/// What the fuzzers share. An input is a script: a list of actions, each with some bytes.
///
/// This includes nothing of the C library, whose names clash with the kernel's.
#pragma once

#include "base/types.hpp"

#include <source_location>
#include <vector>

namespace cmxx::fuzz {

/// Ends the run, as a crash does, unless the property holds.
void insist(bool holds, const char* property,
            std::source_location where = std::source_location::current());

Bytes bytes_of(const auto& object)
{
    return bytes_at(&object, sizeof(object));
}

struct Step {
    Step(auto action, std::initializer_list<Bytes> parts) : code(static_cast<u8>(action))
    {
        for (const Bytes part : parts)
            body.insert(body.end(), part.begin(), part.end());
    }

    /// Every code stands for one of the actions before `count`.
    template <class Action> Action action() const
    {
        return static_cast<Action>(code % number(Action::count));
    }

    u8 code;
    std::vector<u8> body;
};

using Script = std::vector<Step>;

/// The steps after these are left out.
inline constexpr size_t most_steps = 64;

/// Reads a step's bytes. Past their end it reads zeros.
class Reader {
public:
    explicit Reader(Bytes bytes) : rest_(bytes) {}

    template <class T> T take()
    {
        std::array<u8, sizeof(T)> bytes{};
        static_cast<void>(copy_into(bytes, take(sizeof(T))));
        return std::bit_cast<T>(bytes);
    }

    Bytes take(size_t most)
    {
        const Bytes taken = rest_.first(min(most, rest_.size()));
        rest_ = rest_.subspan(taken.size());
        return taken;
    }

    Bytes rest() const { return rest_; }

private:
    Bytes rest_;
};

// Each fuzzer defines these two.
void play(const Script& script);
std::vector<Script> seeds();

} // namespace cmxx::fuzz
