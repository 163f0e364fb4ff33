// SPDX-License-Identifier: GPL-2.0
#include "fabric/packet.hpp"

namespace cmxx::sim {
namespace {

constexpr u8 next_is_bth = 2;
constexpr u8 next_is_grh = 3;
constexpr u8 grh_version = 6;
constexpr u8 grh_next_is_bth = 0x1b;
constexpr size_t lrh_size = 8;
constexpr size_t icrc_size = 4;

/// What the headers say besides what `Packet` keeps.
struct Framing {
    u8 next_header = 0;
    u8 padding = 0;
    u16 words = 0;
    u16 bytes_after_grh = 0;
};

// The layout is written once, in the `walk` functions. These three visit it: each `field` is the
// next `width` bits, most significant first, and `fixed` is a field whose value a receiver ignores.

struct Measurer {
    void field(const auto&, unsigned width) { bits += width; }
    void fixed(u64, unsigned width) { bits += width; }

    size_t bits = 0;
};

struct Writer {
    void field(const Be64& value, unsigned width) { fixed(value, width); }
    void field(auto value, unsigned width) { fixed(static_cast<u64>(value), width); }

    void fixed(u64 value, unsigned width)
    {
        for (; width--; bits++)
            bytes[bits / 8] |= (value >> width & 1) << (7 - bits % 8);
    }

    std::span<u8> bytes;
    size_t bits = 0;
};

/// Reads zeros beyond the end.
struct Reader {
    void field(Be64& value, unsigned width) { value = take(width); }
    template <class T> void field(T& value, unsigned width) { value = static_cast<T>(take(width)); }
    void fixed(u64, unsigned width) { bits += width; }

    u64 take(unsigned width)
    {
        u64 value = 0;
        for (; width--; bits++)
            value = value << 1 | (bits / 8 < bytes.size() && bytes[bits / 8] & 0x80 >> bits % 8);
        return value;
    }

    Bytes bytes;
    size_t bits = 0;
};

void walk_lrh(auto& visitor, auto& lrh, auto& framing)
{
    visitor.field(lrh.virtual_lane, 4);
    visitor.fixed(0, 4);
    visitor.field(lrh.service_level, 4);
    visitor.fixed(0, 2);
    visitor.field(framing.next_header, 2);
    visitor.field(lrh.destination, 16);
    visitor.fixed(framing.words, 16);
    visitor.field(lrh.source, 16);
}

void walk_grh(auto& visitor, auto& grh, const Framing& framing)
{
    visitor.fixed(grh_version, 4);
    visitor.field(grh.traffic_class, 8);
    visitor.field(grh.flow_label, 20);
    visitor.fixed(framing.bytes_after_grh, 16);
    visitor.fixed(grh_next_is_bth, 8);
    visitor.field(grh.hop_limit, 8);
    for (auto* gid : {&grh.source, &grh.destination}) {
        visitor.field(gid->high, 64);
        visitor.field(gid->low, 64);
    }
}

void walk_bth(auto& visitor, auto& bth, auto& framing)
{
    visitor.field(bth.service, 3);
    visitor.field(bth.operation, 5);
    visitor.field(bth.solicited, 1);
    visitor.field(bth.migrated, 1);
    visitor.field(framing.padding, 2);
    visitor.fixed(0, 4);
    visitor.field(bth.pkey, 16);
    visitor.fixed(0, 8);
    visitor.field(bth.destination_qp, 24);
    visitor.field(bth.ack_request, 1);
    visitor.fixed(0, 7);
    visitor.field(bth.psn, 24);
}

void walk_extended_headers(auto& visitor, auto& packet)
{
    if (packet.has_deth()) {
        visitor.field(packet.deth.qkey, 32);
        visitor.fixed(0, 8);
        visitor.field(packet.deth.source_qp, 24);
    }
    if (packet.has_reth()) {
        visitor.field(packet.reth.address, 64);
        visitor.field(packet.reth.rkey, 32);
        visitor.field(packet.reth.length, 32);
    }
    if (packet.has_atomic()) {
        visitor.field(packet.atomic.address, 64);
        visitor.field(packet.atomic.rkey, 32);
        visitor.field(packet.atomic.swap_or_add, 64);
        visitor.field(packet.atomic.compare, 64);
    }
    if (packet.has_aeth()) {
        visitor.field(packet.aeth.kind, 3);
        visitor.field(packet.aeth.code, 5);
        visitor.field(packet.aeth.msn, 24);
    }
    if (packet.bth.operation == Operation::atomic_acknowledge)
        visitor.field(packet.original_value, 64);
    if (packet.has_immediate())
        visitor.field(packet.immediate, 32);
    if (packet.has_invalidate())
        visitor.field(packet.invalidate_key, 32);
}

void walk_after_lrh(auto& visitor, auto& packet, auto& framing)
{
    if (packet.grh)
        walk_grh(visitor, *packet.grh, framing);
    walk_bth(visitor, packet.bth, framing);
    walk_extended_headers(visitor, packet);
}

u8 padding_of(const Packet& packet)
{
    return -packet.payload.size() % 4;
}

Framing framing_of(const Packet& packet)
{
    const size_t size = wire_size(packet) + icrc_size;
    return {.next_header = packet.grh ? next_is_grh : next_is_bth,
            .padding = padding_of(packet),
            .words = static_cast<u16>(size / 4),
            .bytes_after_grh = static_cast<u16>(size - lrh_size - grh_size)};
}

bool is_defined(const Bth& bth)
{
    using enum Operation;
    switch (bth.service) {
    case Service::rc:
        return bth.operation <= fetch_add ||
               one_of(bth.operation, send_last_invalidate, send_only_invalidate);
    case Service::uc:
        return bth.operation <= write_only_immediate;
    case Service::ud:
        return one_of(bth.operation, send_only, send_only_immediate);
    }
    return false;
}

} // namespace

bool Packet::has_reth() const
{
    using enum Operation;
    return one_of(bth.operation, write_first, write_only, write_only_immediate, read_request);
}

bool Packet::has_atomic() const
{
    return one_of(bth.operation, Operation::compare_swap, Operation::fetch_add);
}

bool Packet::has_aeth() const
{
    using enum Operation;
    return one_of(bth.operation, read_response_first, read_response_last, read_response_only,
                  acknowledge, atomic_acknowledge);
}

bool Packet::has_immediate() const
{
    using enum Operation;
    return one_of(bth.operation, send_last_immediate, send_only_immediate, write_last_immediate,
                  write_only_immediate);
}

bool Packet::has_invalidate() const
{
    return one_of(bth.operation, Operation::send_last_invalidate, Operation::send_only_invalidate);
}

std::optional<Packet> parse(Bytes wire)
{
    Packet packet;
    Framing framing;
    Reader reader{wire};
    walk_lrh(reader, packet.lrh, framing);
    if (framing.next_header == next_is_grh)
        packet.grh = Grh{};
    else if (framing.next_header != next_is_bth)
        return {};
    walk_after_lrh(reader, packet, framing);

    const size_t overhead = reader.bits / 8 + framing.padding;
    if (!is_defined(packet.bth) || wire.size() < overhead || wire.size() - overhead > max_payload)
        return {};
    const Bytes payload = wire.subspan(reader.bits / 8, wire.size() - overhead);
    packet.payload.assign(payload.begin(), payload.end());
    return packet;
}

size_t wire_size(const Packet& packet)
{
    const Framing any;
    Measurer measurer;
    walk_after_lrh(measurer, packet, any);
    return lrh_size + measurer.bits / 8 + packet.payload.size() + padding_of(packet);
}

std::vector<u8> serialize(const Packet& packet)
{
    const Framing framing = framing_of(packet);
    std::vector<u8> wire(wire_size(packet));
    Writer writer{wire};
    walk_lrh(writer, packet.lrh, framing);
    walk_after_lrh(writer, packet, framing);
    std::copy(packet.payload.begin(), packet.payload.end(), wire.begin() + writer.bits / 8);
    return wire;
}

std::array<u8, grh_size> grh_bytes(const Packet& packet)
{
    std::array<u8, grh_size> bytes{};
    Writer writer{bytes};
    if (packet.grh)
        walk_grh(writer, *packet.grh, framing_of(packet));
    return bytes;
}

} // namespace cmxx::sim
