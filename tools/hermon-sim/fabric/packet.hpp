// SPDX-License-Identifier: GPL-2.0
/// An InfiniBand packet, parsed into host order. IBA 5.2.
#pragma once

#include "base/gid.hpp"

#include <optional>
#include <vector>

namespace cmxx::sim {

using Lid = u16;

inline constexpr Lid first_multicast_lid = 0xc000;
inline constexpr Lid permissive_lid = 0xffff;
inline constexpr u8 management_lane = 15;
inline constexpr u32 multicast_qp = 0xffffff;
inline constexpr u16 default_pkey = 0xffff;
inline constexpr size_t max_payload = 4096;
inline constexpr size_t grh_size = 40;

constexpr bool is_multicast(Lid lid)
{
    return lid >= first_multicast_lid && lid != permissive_lid;
}

/// The top three bits of the opcode.
enum class Service : u8 { rc = 0, uc = 1, ud = 3 };

/// Its other five bits.
enum class Operation : u8 {
    send_first,
    send_middle,
    send_last,
    send_last_immediate,
    send_only,
    send_only_immediate,
    write_first,
    write_middle,
    write_last,
    write_last_immediate,
    write_only,
    write_only_immediate,
    read_request,
    read_response_first,
    read_response_middle,
    read_response_last,
    read_response_only,
    acknowledge,
    atomic_acknowledge,
    compare_swap,
    fetch_add,
    send_last_invalidate = 0x16,
    send_only_invalidate,
};

/// Local route header.
struct Lrh {
    u8 virtual_lane = 0;
    u8 service_level = 0;
    Lid destination = 0;
    Lid source = 0;
};

/// Global route header.
struct Grh {
    u8 traffic_class = 0;
    u32 flow_label = 0;
    u8 hop_limit = 0;
    Gid source{};
    Gid destination{};
};

/// Base transport header.
struct Bth {
    Service service = Service::rc;
    Operation operation = Operation::send_only;
    bool solicited = false;
    bool migrated = false;
    bool ack_request = false;
    u16 pkey = default_pkey;
    u32 destination_qp = 0;
    u32 psn = 0;
};

/// Datagram extended transport header.
struct Deth {
    u32 qkey = 0;
    u32 source_qp = 0;
};

/// RDMA extended transport header.
struct Reth {
    u64 address = 0;
    u32 rkey = 0;
    u32 length = 0;
};

struct AtomicEth {
    u64 address = 0;
    u32 rkey = 0;
    u64 swap_or_add = 0;
    u64 compare = 0;
};

/// Acknowledgement extended transport header.
struct Aeth {
    enum class Kind : u8 { ack = 0, rnr_nak = 1, nak = 3 };
    enum Nak : u8 { sequence_error, invalid_request, remote_access_error, remote_operation_error };
    static constexpr u8 no_credit_count = 0x1f;

    Kind kind = Kind::ack;
    /// Five bits: a credit count, an RNR timer or a `Nak`.
    u8 code = no_credit_count;
    u32 msn = 0;
};

/// The opcode decides which extended headers travel. The others are zero on arrival.
struct Packet {
    bool has_deth() const { return bth.service == Service::ud; }
    bool has_reth() const;
    bool has_atomic() const;
    bool has_aeth() const;
    bool has_immediate() const;
    bool has_invalidate() const;

    Lrh lrh;
    std::optional<Grh> grh;
    Bth bth;
    Deth deth;
    Reth reth;
    AtomicEth atomic;
    Aeth aeth;
    /// What an atomic acknowledgement returns.
    u64 original_value = 0;
    u32 immediate = 0;
    u32 invalidate_key = 0;
    /// Without padding.
    std::vector<u8> payload;
};

/// From the LRH to the end of the padding, without the two CRCs. Ignores the length fields.
/// Fails if the bytes are too few or too many, or the service has no such operation.
std::optional<Packet> parse(Bytes wire);
std::vector<u8> serialize(const Packet& packet);
/// The length of what `serialize` returns.
size_t wire_size(const Packet& packet);
/// The GRH as a datagram's receiver finds it in its buffer; zeros if the packet has none.
std::array<u8, grh_size> grh_bytes(const Packet& packet);

} // namespace cmxx::sim
