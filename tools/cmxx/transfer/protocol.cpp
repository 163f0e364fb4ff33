// SPDX-License-Identifier: GPL-2.0
#include "transfer/protocol.hpp"

#include "error.hpp"
#include "text.hpp"

#include <algorithm>

namespace cmxx::transfer {
namespace {

// Linux reads the first two bytes of a request to a GID as the header of one to an IP address.
constexpr std::uint64_t greeting_magic = 0x0000'636d'7878'7466; // "\0\0cmxxtf"

/// Appends big-endian fields.
struct Writer {
    std::span<char> rest;

    template <typename... Fields> void operator()(Fields... fields)
    {
        (put(static_cast<std::uint64_t>(fields), sizeof(Fields)), ...);
    }

    void put(std::uint64_t value, std::size_t width)
    {
        for (std::size_t at = width; at-- > 0; value >>= 8)
            rest[at] = static_cast<char>(value);
        rest = rest.subspan(width);
    }
};

/// Takes big-endian fields.
struct Reader {
    std::span<const char> rest;

    template <typename... Fields> void operator()(Fields&... fields)
    {
        ((fields = static_cast<Fields>(take(sizeof(Fields)))), ...);
    }

    std::uint64_t take(std::size_t width)
    {
        std::uint64_t value = 0;
        for (const char byte : rest.first(width))
            value = value << 8 | static_cast<unsigned char>(byte);
        rest = rest.subspan(width);
        return value;
    }
};

void greeting_fields(auto& visit, auto& it)
{
    visit(it.version, it.role, it.connections, it.wants_answer, it.connected, it.run, it.peer_run);
}

void message_fields(auto& visit, auto& it)
{
    visit(it.kind, it.is_string, it.size, it.checksum, it.window.address, it.window.key);
}

} // namespace

Greeting::Bytes Greeting::encode() const
{
    Bytes bytes = {};
    Writer writer{bytes};
    writer(greeting_magic);
    greeting_fields(writer, *this);
    return bytes;
}

std::optional<Greeting> Greeting::decode(std::span<const char> bytes)
{
    Reader reader{bytes};
    if (bytes.size() < sizeof(Bytes) || reader.take(sizeof(greeting_magic)) != greeting_magic)
        return {};
    Greeting greeting;
    greeting_fields(reader, greeting);
    const bool in_range = static_cast<unsigned>(greeting.role) < role_names.size() &&
                          greeting.connections >= 1 && greeting.connections <= most_connections;
    if (greeting.version == protocol_version && !in_range)
        return {};
    return greeting;
}

std::optional<std::string> Greeting::conflict_with(const Greeting& peer) const
{
    if (peer.version != version) {
        return fmt::format("the peer speaks version {} of the transfer protocol, and this cmxx {}",
                           peer.version, version);
    }
    if (peer.role != partner_of(role)) {
        return fmt::format("mismatched subcommands: the peer runs '{}', but '{}' needs '{}'",
                           name_of(peer.role), name_of(role), name_of(partner_of(role)));
    }
    if (peer.connections != connections) {
        return fmt::format("--num-connections is {} here and {} at the peer", connections,
                           peer.connections);
    }
    return {};
}

Message::Bytes Message::encode() const
{
    Bytes bytes = {};
    Writer writer{bytes};
    message_fields(writer, *this);
    reason.copy(writer.rest.data(), writer.rest.size());
    return bytes;
}

Message Message::decode(const Bytes& bytes)
{
    Message message;
    Reader reader{bytes};
    message_fields(reader, message);
    require_of_peer(message.kind <= Kind::abort, "a message of an unknown kind");
    message.reason =
        printable(std::string(reader.rest.begin(), std::ranges::find(reader.rest, '\0')));
    return message;
}

void require_of_peer(bool kept, const char* breach)
{
    if (!kept)
        fail("the peer broke the protocol with {}", breach);
}

} // namespace cmxx::transfer
