// SPDX-License-Identifier: GPL-2.0
#include "inspect/output.hpp"

#include "error.hpp"
#include "text.hpp"

#include <fmt/color.h>
#include <unistd.h>

#include <clocale>
#include <csignal>

namespace cmxx::inspect {
namespace {

bool wants_colour()
{
    const auto setting = [](const char* name) -> std::string_view {
        const char* value = std::getenv(name);
        return value ? value : "";
    };
    static const bool wanted =
        is_terminal() && setting("NO_COLOR").empty() && setting("TERM") != "dumb";
    return wanted;
}

fmt::text_style style_of(Colour colour)
{
    switch (colour) {
    case Colour::plain:
        break;
    case Colour::strong:
        return fmt::emphasis::bold;
    case Colour::faint:
        return fmt::emphasis::faint;
    case Colour::good:
        return fg(fmt::terminal_color::green);
    case Colour::notice:
        return fg(fmt::terminal_color::yellow);
    case Colour::bad:
        return fg(fmt::terminal_color::red);
    }
    return {};
}

} // namespace

void begin_output()
{
    std::setlocale(LC_CTYPE, "");
    std::signal(SIGPIPE, SIG_DFL);
}

void flush_output()
{
    check(std::fflush(stdout), "cannot write the output");
}

bool is_terminal()
{
    return isatty(STDOUT_FILENO) != 0;
}

std::string paint(Colour colour, std::string_view text)
{
    return wants_colour() ? fmt::format(style_of(colour), "{}", text) : std::string(text);
}

Table::Table(std::initializer_list<std::string_view> headings) : widths_(headings.size())
{
    add(headings, Colour::strong);
}

void Table::add(std::initializer_list<std::string_view> cells, Colour colour)
{
    auto width = widths_.begin();
    for (const std::string_view cell : cells) {
        const std::string shown = printable(cell);
        *width = std::max(*width, shown.size());
        ++width;
        cells_.append(shown).push_back('\n');
    }
    colours_.push_back(colour);
}

void Table::print(bool with_headings) const
{
    constexpr std::size_t gap = 2;
    std::string_view rest = cells_;
    std::string line;
    for (std::size_t row = 0; row < colours_.size(); ++row) {
        line.clear();
        for (std::size_t column = 0; column < widths_.size(); ++column) {
            const std::string_view cell = rest.substr(0, rest.find('\n'));
            rest.remove_prefix(cell.size() + 1);
            if (row == 0 || column == 0)
                line += paint(colours_[row], cell);
            else
                line += cell;
            line.append(widths_[column] - cell.size() + gap, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        if (row > 0 || with_headings)
            fmt::print("{}\n", line);
    }
}

} // namespace cmxx::inspect
