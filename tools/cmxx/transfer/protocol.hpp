// SPDX-License-Identifier: GPL-2.0
// What goes on the wire. Nothing here does I/O.
#pragma once

#include "transfer/role.hpp"

#include <bit>
#include <optional>
#include <span>
#include <string>

namespace cmxx::transfer {

inline constexpr std::uint8_t protocol_version = 1;
inline constexpr unsigned most_connections = 16;

// The version fixes the ring's shape, so that no size or offset comes from the peer.
// The ring is half of the memory that Debian lets a user lock.
inline constexpr std::size_t ring_size = 4 << 20;
inline constexpr unsigned slots_per_connection = 16;
/// Each slot has one receive. Six are kept for hello, an immediate, ping, pong, end and abort.
inline constexpr unsigned credits_per_connection = slots_per_connection - 6;
inline constexpr std::uint8_t reads_in_flight = 4;

constexpr std::size_t chunk_size(unsigned connections)
{
    return ring_size / slots_per_connection / std::bit_ceil(connections);
}

/// Introduces a side before it is connected: as the connection manager's private data, or as a
/// datagram to the side that a descriptor file names.
struct Greeting {
    using Bytes = std::array<char, 32>;

    std::uint8_t version = protocol_version;
    Role role = Role::send;
    std::uint8_t connections = 1;
    std::uint64_t run = 0; // random, and the same in all that one process says

    // Only in datagrams.
    std::uint64_t peer_run = 0;
    bool wants_answer = false;
    bool connected = false;

    [[nodiscard]] Bytes encode() const;
    /// None if some other program sent the bytes.
    static std::optional<Greeting> decode(std::span<const char> bytes);

    /// Why the two sides cannot work together, if they cannot.
    [[nodiscard]] std::optional<std::string> conflict_with(const Greeting& peer) const;
    bool operator==(const Greeting&) const = default;
};

/// Where a responder's ring is.
struct Window {
    std::uint64_t address = 0;
    std::uint32_t key = 0;

    bool operator==(const Window&) const = default;
};

/// Chunk n travels on connection n modulo their number, and `end` takes the next chunk's turn.
struct Message {
    using Bytes = std::array<char, 192>;

    enum class Kind : std::uint8_t {
        hello,    // on each connection, before any of the next four
        chunk,    // `size` bytes follow, have been written, or may be read
        credit,   // the sink has finished with this connection's oldest chunk
        end,      // `size` and `checksum` cover all the chunks
        verified, // the output is complete
        ping,
        pong,
        abort,
    };

    Kind kind = Kind::hello;
    bool is_string = false; // in hello: a string from the command line follows, not a file
    std::uint64_t size = 0; // in hello: what the source expects, or zero if it cannot tell
    std::uint64_t checksum = 0;
    Window window = {};      // in a responder's hello, unless a descriptor file has it
    std::string reason = {}; // in abort; decoding makes it safe to print

    [[nodiscard]] Bytes encode() const;
    static Message decode(const Bytes& bytes);
};

/// Ends the transfer unless the peer has kept the protocol's rule.
void require_of_peer(bool kept, const char* breach);

} // namespace cmxx::transfer
