// SPDX-License-Identifier: GPL-2.0
/// What `cmxx` reads from its peer: descriptor files, greetings and messages.
#include "tools/fuzz/fuzzer.hpp"
#include "transfer/descriptor.hpp"

#include <algorithm>

namespace cmxx::fuzz {
namespace {

using namespace transfer;

enum class Action : u8 {
    file,
    /// Gets the right checksum, which a fuzzer would never find.
    unsealed_file,
    greeting,
    message,
    count,
};

bool is_one_safe_line(std::string_view text)
{
    return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

bool is_in_range(const ConnectionDescriptor& it)
{
    const auto fits = [](u32 number) { return number < 1 << 24; };
    return one_of(it.mtu, 256U, 512U, 1024U, 2048U, 4096U) && it.lid < 0xc000 &&
           fits(it.first_packet) && fits(it.greeter) && std::ranges::all_of(it.queue_pairs, fits) &&
           !it.queue_pairs.empty() && it.queue_pairs.size() <= most_connections;
}

bool is_in_range(const ResourceDescriptor& it)
{
    return it.window.address + ring_size > it.window.address;
}

template <class Descriptor> bool accepts(std::string_view text)
{
    Descriptor parsed;
    try {
        parsed = Descriptor::parse(text);
    } catch (const BadDescriptor& flaw) {
        insist(is_one_safe_line(flaw.what()), "a refusal is safe to print");
        return false;
    }
    insist(is_in_range(parsed), "an accepted descriptor is in range");
    insist(Descriptor::parse(parsed.text()) == parsed, "a descriptor survives being written");
    return true;
}

void read_file(std::string_view text)
{
    const bool connection = accepts<ConnectionDescriptor>(text);
    const bool resource = accepts<ResourceDescriptor>(text);
    const bool titled = has_descriptor_title(text);
    insist(titled || !(connection || resource), "a descriptor is known by its title");
    insist(!titled || !is_blank(text), "a descriptor is not blank");
}

void read_greeting(std::string_view bytes)
{
    const std::optional<Greeting> peer = Greeting::decode(bytes);
    if (!peer)
        return;
    insist(Greeting::decode(peer->encode()) == peer, "a greeting survives being written");
    for (size_t role = 0; role < role_names.size(); ++role) {
        const Greeting own{.role = static_cast<Role>(role), .connections = 4};
        if (const auto conflict = own.conflict_with(*peer))
            insist(is_one_safe_line(*conflict), "a conflict is safe to print");
        else
            insist(is_source(own.role) != is_source(peer->role) && !peer->conflict_with(own),
                   "sides that agree are a source and a sink");
    }
    insist(peer->version != protocol_version ||
               (peer->connections >= 1 && peer->connections <= most_connections),
           "an accepted greeting is in range");
}

void read_message(const Message::Bytes& bytes)
{
    Message message;
    try {
        message = Message::decode(bytes);
    } catch (const std::runtime_error&) {
        return;
    }
    insist(message.kind <= Message::Kind::abort, "an accepted message is of a known kind");
    insist(is_one_safe_line(message.reason), "a reason is safe to print");
    const Message::Bytes again = message.encode();
    insist(Message::decode(again).encode() == again, "a message survives being written");
}

Bytes bytes_in(std::string_view text)
{
    return bytes_at(text.data(), text.size());
}

} // namespace

void play(const Script& script)
{
    for (const Step& step : script) {
        const std::string_view text(reinterpret_cast<const char*>(step.body.data()),
                                    step.body.size());
        switch (step.action<Action>()) {
        case Action::file:
            read_file(text);
            break;
        case Action::unsealed_file:
            read_file(with_checksum(text));
            break;
        case Action::greeting:
            read_greeting(text);
            break;
        default:
            read_message(Reader(step.body).take<Message::Bytes>());
        }
    }
}

std::vector<Script> seeds()
{
    std::vector<Script> all;
    const auto add_file = [&](const auto& descriptor) {
        const std::string text = descriptor.text();
        insist(accepts<std::decay_t<decltype(descriptor)>>(text), "our own file is accepted");
        all.push_back({{Action::file, {bytes_in(text)}}});
        all.push_back({{Action::unsealed_file, {bytes_in(text).first(text.find("checksum"))}}});
    };
    const Window window{0x7f12'3456'0000, 0x1234};
    add_file(ResourceDescriptor{.run = 1, .window = window});
    for (const unsigned connections : {1U, most_connections}) {
        add_file(ConnectionDescriptor{.run = 0xabcdef,
                                      .gid = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 2, 0xc9, 3},
                                      .lid = 0xbfff,
                                      .mtu = 1024,
                                      .first_packet = 0xffffff,
                                      .greeter = 17,
                                      .queue_pairs = std::vector<u32>(connections, 18)});
    }
    for (size_t role = 0; role < role_names.size(); ++role) {
        const Greeting greeting{.role = static_cast<Role>(role), .connections = 4, .run = 1};
        all.push_back({{Action::greeting, {bytes_of(greeting.encode())}}});
    }
    for (const Message& message : {Message{.size = 5, .window = window},
                                   Message{.kind = Message::Kind::abort, .reason = "no room"}})
        all.push_back({{Action::message, {bytes_of(message.encode())}}});
    return all;
}

} // namespace cmxx::fuzz
