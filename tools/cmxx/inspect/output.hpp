// SPDX-License-Identifier: GPL-2.0
// Standard output, for people.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cmxx::inspect {

/// Takes the user's character set, and lets a closed pipe end the process without a word.
void begin_output();
/// Fails if something could not be written.
void flush_output();
bool is_terminal();

enum class Colour { plain, strong, faint, good, notice, bad };

/// Leaves the text as it is, unless it goes to a terminal whose user wants colour.
std::string paint(Colour colour, std::string_view text);

/// Columns as wide as their contents, which may be any bytes.
class Table {
public:
    explicit Table(std::initializer_list<std::string_view> headings);

    /// `colour` is for the first cell.
    void add(std::initializer_list<std::string_view> cells, Colour colour = Colour::plain);
    void print(bool with_headings = true) const;

private:
    /// Every cell, printable and ended by a newline.
    std::string cells_;
    std::vector<std::size_t> widths_;
    std::vector<Colour> colours_;
};

} // namespace cmxx::inspect
