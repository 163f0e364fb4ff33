// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cmxx {

std::string lower_case(std::string text);

/// None unless all of the text is one number.
std::optional<std::uint64_t> whole_number(std::string_view text, int base = 10);

/// Turns what lspci or nvidia-smi prints into the form 0000:3b:00.0.
std::optional<std::string> pci_address(std::string_view text);

/// Spells out as \xNN whatever a terminal would not simply show, except the characters in `kept`.
std::string printable(std::string_view text, std::string_view kept = "");

/// Such as "5 bytes" or "1.5 GiB".
std::string size_in_words(double bytes);

/// Prints a line on standard error.
void note(const std::string& line);

} // namespace cmxx
