// SPDX-License-Identifier: GPL-2.0
// The text of descriptor files. Nothing here does I/O.
#pragma once

#include "transfer/protocol.hpp"

#include <stdexcept>
#include <vector>

namespace cmxx::transfer {

inline constexpr std::size_t largest_descriptor = 64 << 10;

/// Its text continues a sentence that begins with the file's name.
struct BadDescriptor : std::runtime_error {
    explicit BadDescriptor(const std::string& flaw, bool stale = false)
        : runtime_error(flaw), is_stale(stale)
    {
    }

    /// It is intact, and the user may be about to copy a newer one.
    bool is_stale;
};

/// What the connection manager would have told the peer.
struct ConnectionDescriptor {
    std::uint64_t run = 0;
    std::array<std::uint8_t, 16> gid = {};
    std::uint16_t lid = 0; // zero on RoCE
    unsigned mtu = 0;      // in bytes
    std::uint32_t first_packet = 0;
    std::uint32_t greeter = 0; // a datagram queue pair that answers while the run lives
    std::vector<std::uint32_t> queue_pairs = {};

    [[nodiscard]] std::string text() const;
    static ConnectionDescriptor parse(std::string_view text);
    bool operator==(const ConnectionDescriptor&) const = default;
};

/// The memory that a responder offers.
struct ResourceDescriptor {
    std::uint64_t run = 0;
    Window window = {};

    [[nodiscard]] std::string text() const;
    static ResourceDescriptor parse(std::string_view text);
    bool operator==(const ResourceDescriptor&) const = default;
};

/// Adds the last lines to a title and fields.
std::string with_checksum(std::string_view body);
bool is_blank(std::string_view text);
bool has_descriptor_title(std::string_view text);

} // namespace cmxx::transfer
