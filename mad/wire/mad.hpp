// SPDX-License-Identifier: GPL-2.0
/// The management datagram that carries every CM message.
#pragma once

#include "base/endian.hpp"

namespace cmxx::wire {

inline constexpr size_t mad_size = 256;
inline constexpr size_t mad_payload_size = 232;

inline constexpr u8 base_version = 1;
inline constexpr u8 cm_class = 0x07;
inline constexpr u8 cm_class_version = 2;
inline constexpr u8 method_send = 0x03;

/// Which message a MAD holds. IBA 16.7.3.
enum class Attribute : u16 {
    none = 0,
    req = 0x10,
    mra,
    rej,
    rep,
    rtu,
    dreq,
    drep,
    sidr_req,
    sidr_rep,
    lap,
    apr,
};

inline constexpr size_t attribute_count = number(Attribute::apr) - number(Attribute::req) + 1;

constexpr size_t index_of(Attribute attribute)
{
    return number(attribute) - number(Attribute::req);
}

/// IBA 13.4.2.
struct MadHeader {
    u8 base_version;
    u8 management_class;
    u8 class_version;
    u8 method;
    Be16 status;
    Be16 class_specific;
    Be64 transaction_id;
    Be16 attribute_id;
    Be16 reserved;
    /// The CM uses it for the options of enhanced connection establishment.
    Be32 attribute_modifier;
};

template <class T>
concept Message = sizeof(T) == mad_payload_size && alignof(T) == 1 &&
                  std::is_same_v<decltype(T::attribute), const Attribute>;

struct Mad {
    Attribute attribute() const { return static_cast<Attribute>(u16{header.attribute_id}); }

    template <Message T> T& as() { return reinterpret_cast<T&>(payload); }
    template <Message T> const T& as() const { return reinterpret_cast<const T&>(payload); }

    /// Marks a zeroed MAD as holding a T.
    template <Message T> T& make()
    {
        header.attribute_id = number(T::attribute);
        return as<T>();
    }

    void stamp(Attribute attribute, u64 transaction)
    {
        header.base_version = base_version;
        header.management_class = cm_class;
        header.class_version = cm_class_version;
        header.method = method_send;
        header.transaction_id = transaction;
        header.attribute_id = number(attribute);
    }

    MadHeader header;
    std::array<u8, mad_payload_size> payload;
};
static_assert(sizeof(Mad) == mad_size);

} // namespace cmxx::wire
