// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <array>
#include <bit>
#include <span>
#include <type_traits>
#include <utility>

namespace cmxx {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using s32 = int;
using s64 = long long;
using std::size_t;

using Bytes = std::span<const u8>;

/// What a C caller passed as a pointer and a length. A null pointer means none, at any length.
inline Bytes bytes_at(const void* data, size_t size)
{
    return {static_cast<const u8*>(data), data ? size : 0};
}

/// Copies `from` to the start of `to`, unless it is too long.
[[nodiscard]] inline bool copy_into(std::span<u8> to, Bytes from)
{
    if (from.size() > to.size())
        return false;
    if (!from.empty())
        __builtin_memcpy(to.data(), from.data(), from.size());
    return true;
}

template <class T> constexpr T min(T a, std::type_identity_t<T> b)
{
    return b < a ? b : a;
}

template <class T> constexpr T max(T a, std::type_identity_t<T> b)
{
    return a < b ? b : a;
}

template <class T> constexpr T round_up(T value, std::type_identity_t<T> power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

template <class Enum> constexpr auto number(Enum value)
{
    return static_cast<std::underlying_type_t<Enum>>(value);
}

/// Whether `value` equals any of the others.
template <class T> constexpr bool one_of(T value, auto... candidates)
{
    return ((value == candidates) || ...);
}

/// A base for objects that others point at.
struct Pinned {
    constexpr Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
};

/// The object that has `part` as its `member`.
template <class Owner, class Part> Owner& owner_of(Part Owner::* member, Part& part)
{
    // In the Itanium ABI a pointer to a data member is its offset.
    return *reinterpret_cast<Owner*>(reinterpret_cast<char*>(&part) -
                                     std::bit_cast<std::ptrdiff_t>(member));
}

/// Runs a function when the scope ends, unless dismissed.
template <class Function> class [[nodiscard]] Undo : Pinned {
public:
    explicit Undo(Function function) : function_(function) {}
    ~Undo()
    {
        if (armed_)
            function_();
    }
    void dismiss() { armed_ = false; }

private:
    Function function_;
    bool armed_ = true;
};

} // namespace cmxx
