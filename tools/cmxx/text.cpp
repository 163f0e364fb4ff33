// SPDX-License-Identifier: GPL-2.0
#include "text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cwchar>
#include <cwctype>

namespace cmxx {

std::string lower_case(std::string text)
{
    for (char& letter : text) {
        if (letter >= 'A' && letter <= 'Z')
            letter += 'a' - 'A';
    }
    return text;
}

std::optional<std::uint64_t> whole_number(std::string_view text, int base)
{
    std::uint64_t value = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), value, base);
    if (error != std::errc() || rest != text.end())
        return {};
    return value;
}

std::optional<std::string> pci_address(std::string_view text)
{
    const auto take_last = [&](char separator, std::uint64_t most) {
        const std::size_t at = text.rfind(separator);
        const auto field = whole_number(text.substr(at + 1), 16);
        text = at == std::string_view::npos ? "" : text.substr(0, at);
        return field <= most ? field : std::nullopt;
    };
    const auto function = take_last('.', 7);
    const auto device = take_last(':', 0x1f);
    const auto bus = take_last(':', 0xff);
    const auto domain = whole_number(text.empty() ? "0" : text, 16);
    if (!function || !device || !bus || !domain || *domain > UINT32_MAX)
        return {};
    return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *device, *function);
}

std::string printable(std::string_view text, std::string_view kept)
{
    // Most text needs no decoding, and a table may have a million cells.
    if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; }))
        return std::string(text);
    std::string shown;
    while (!text.empty()) {
        std::mbstate_t state = {};
        wchar_t character = 0;
        std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
        const bool decoded = length > 0 && length <= text.size();
        if (decoded && (std::iswprint(character) || kept.contains(text[0]))) {
            shown += text.substr(0, length);
        } else {
            shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
            length = 1;
        }
        text.remove_prefix(length);
    }
    return shown;
}

std::string size_in_words(double bytes)
{
    const char* unit = nullptr;
    for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
        if (bytes < 1024)
            break;
        bytes /= 1024;
        unit = larger;
    }
    return unit ? fmt::format("{:.1f} {}", bytes, unit) : fmt::format("{:.0f} bytes", bytes);
}

void note(const std::string& line)
{
    std::fputs((line + '\n').c_str(), stderr);
}

} // namespace cmxx
