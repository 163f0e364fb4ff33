// SPDX-License-Identifier: GPL-2.0
#include "transfer/descriptor.hpp"

#include "text.hpp"
#include "transfer/checksum.hpp"

#include <arpa/inet.h>

#include <algorithm>

namespace cmxx::transfer {
namespace {

constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t largest_24_bits = 0xff'ffff;
constexpr std::string_view connection_title = "cmxx-connection-descriptor";
constexpr std::string_view resource_title = "cmxx-resource-descriptor";

using Words = std::vector<std::string>;

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args)
{
    throw BadDescriptor(fmt::format(format, std::forward<Args>(args)...));
}

/// A descriptor is ASCII words. So line ends, byte order marks and no-break spaces all merely
/// separate them, and UTF-16 differs only by its zero bytes.
Words words_of(std::string_view text)
{
    Words words;
    bool in_word = false;
    for (const char letter : lower_case(std::string(text))) {
        if (letter == '\0')
            continue;
        const bool visible = letter > ' ' && letter <= '~';
        if (visible && !in_word)
            words.emplace_back();
        if (visible)
            words.back() += letter;
        in_word = visible;
    }
    return words;
}

std::string checksum_of(std::span<const std::string> words)
{
    Checksum checksum;
    for (const std::string& word : words)
        checksum.add(word + ' ');
    return fmt::format("{:016x}", checksum.value());
}

std::string sealed(std::string_view title, const std::string& fields)
{
    return with_checksum(fmt::format("{} {}\n{}", title, format_version, fields));
}

/// The fields of an intact descriptor, in order. What was pasted along with it is ignored.
class Fields {
public:
    Fields(std::string_view text, std::string_view title, std::string_view other_title)
        : words_(words_of(text))
    {
        const auto first = std::ranges::find(words_, title);
        if (first == words_.end()) {
            if (std::ranges::count(words_, other_title) > 0)
                refuse("is a {}, not a {}: two files are swapped", other_title, title);
            refuse("is truncated or not a descriptor: it lacks the line '{} {}'", title,
                   format_version);
        }
        if (std::ranges::count(words_, title) > 1)
            refuse("holds more than one descriptor: keep only the latest");
        words_.erase(words_.begin(), first);

        // The last line need not be there: a terminal keeps a paste's until the user presses Enter.
        const auto seal = std::ranges::find(words_, "checksum");
        if (words_.end() - seal < 2 || seal[1].size() < checksum_of({}).size())
            refuse("is truncated: its last lines should be 'checksum' and 'end'");
        words_.erase(seal + 2, words_.end());

        if (const std::uint64_t version = number(title); version != format_version)
            refuse("has format version {}, and this cmxx reads {}", version, format_version);
        if (words_.back() != checksum_of(std::span(words_).first(words_.size() - 2)))
            refuse("is damaged: its checksum does not match; copy it again");
    }

    [[nodiscard]] bool next_is(std::string_view name) const
    {
        return next_ + 1 < words_.size() && words_[next_] == name;
    }

    const std::string& word(std::string_view name)
    {
        if (!next_is(name))
            refuse("is damaged: '{}' is missing", name);
        next_ += 2;
        return words_[next_ - 1];
    }

    std::uint64_t number(std::string_view name, std::uint64_t most = UINT64_MAX, int base = 10)
    {
        const auto value = whole_number(word(name), base);
        if (!value || *value > most)
            refuse("is damaged: '{}' has an impossible value", name);
        return *value;
    }

private:
    Words words_;
    std::size_t next_ = 0;
};

} // namespace

std::string with_checksum(std::string_view body)
{
    return fmt::format("{}checksum {}\nend\n", body, checksum_of(words_of(body)));
}

bool is_blank(std::string_view text)
{
    return words_of(text).empty();
}

bool has_descriptor_title(std::string_view text)
{
    return std::ranges::any_of(words_of(text), [](const std::string& word) {
        return word == connection_title || word == resource_title;
    });
}

std::string ConnectionDescriptor::text() const
{
    std::array<char, INET6_ADDRSTRLEN> gid_text = {};
    inet_ntop(AF_INET6, gid.data(), gid_text.data(), gid_text.size());
    std::string fields =
        fmt::format("run {:016x}\ngid {}\nlid {}\nmtu {}\nfirst-packet {}\ngreeter {}\n", run,
                    gid_text.data(), lid, mtu, first_packet, greeter);
    for (const std::uint32_t number : queue_pairs)
        fields += fmt::format("queue-pair {}\n", number);
    return sealed(connection_title, fields);
}

ConnectionDescriptor ConnectionDescriptor::parse(std::string_view text)
{
    Fields fields(text, connection_title, resource_title);
    ConnectionDescriptor parsed = {.run = fields.number("run", UINT64_MAX, 16)};
    if (inet_pton(AF_INET6, fields.word("gid").c_str(), parsed.gid.data()) != 1)
        refuse("is damaged: 'gid' has an impossible value");
    parsed.lid = fields.number("lid", 0xbfff);
    parsed.mtu = fields.number("mtu", 4096);
    if (parsed.mtu < 256 || !std::has_single_bit(parsed.mtu))
        refuse("is damaged: 'mtu' has an impossible value");
    parsed.first_packet = fields.number("first-packet", largest_24_bits);
    parsed.greeter = fields.number("greeter", largest_24_bits);
    do {
        parsed.queue_pairs.push_back(fields.number("queue-pair", largest_24_bits));
    } while (fields.next_is("queue-pair") && parsed.queue_pairs.size() < most_connections);
    fields.word("checksum");
    return parsed;
}

std::string ResourceDescriptor::text() const
{
    return sealed(resource_title, fmt::format("run {:016x}\naddress {:x}\nkey {:x}\n", run,
                                              window.address, window.key));
}

ResourceDescriptor ResourceDescriptor::parse(std::string_view text)
{
    Fields fields(text, resource_title, connection_title);
    ResourceDescriptor parsed = {.run = fields.number("run", UINT64_MAX, 16)};
    parsed.window.address = fields.number("address", UINT64_MAX - ring_size, 16);
    parsed.window.key = fields.number("key", UINT32_MAX, 16);
    fields.word("checksum");
    return parsed;
}

} // namespace cmxx::transfer
