// SPDX-License-Identifier: GPL-2.0
#include "options.hpp"

#include "card/card.hpp"
#include "host/mesh.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <sstream>

namespace cmxx::sim {
namespace {

constexpr u8 internal_error = 0x01;
constexpr unsigned any_count = std::numeric_limits<unsigned>::max();

template <class... Args> [[noreturn]] void refuse(fmt::format_string<Args...> why, Args&&... args)
{
    throw std::invalid_argument(fmt::format(why, std::forward<Args>(args)...));
}

/// Whole numbers are decimal, or hexadecimal after "0x".
template <class T> T number_in(std::string_view text, T least, T most)
{
    T value{};
    const bool is_hexadecimal = std::is_integral_v<T> && text.starts_with("0x");
    const char* const start = std::to_address(text.begin()) + (is_hexadecimal ? 2 : 0);
    const char* const end = std::to_address(text.end());
    std::from_chars_result result{};
    if constexpr (std::is_integral_v<T>)
        result = std::from_chars(start, end, value, is_hexadecimal ? 16 : 10);
    else
        result = std::from_chars(start, end, value);
    if (result.ec != std::errc{} || result.ptr != end || !(value >= least && value <= most))
        refuse("\"{}\" is not a number from {} to {}", text, least, most);
    return value;
}

double probability_in(std::string_view text)
{
    if (text.ends_with('%'))
        return number_in(text.substr(0, text.size() - 1), 0.0, 100.0) / 100;
    return number_in(text, 0.0, 1.0);
}

Duration duration_in(std::string_view text)
{
    using namespace std::chrono_literals;
    constexpr std::array<std::pair<std::string_view, Duration>, 3> units = {
        {{"us", 1us}, {"ms", 1ms}, {"s", 1s}}};
    for (const auto& [name, unit] : units)
        if (text.ends_with(name))
            return std::chrono::duration_cast<Duration>(
                number_in(text.substr(0, text.size() - name.size()), 0.0, 1e6) * unit);
    if (text != "0")
        refuse("\"{}\" is not a time such as 50us, 2ms or 1.5s", text);
    return {};
}

std::set<Traffic> traffic_in(const std::string& list)
{
    std::set<Traffic> kinds;
    for (const std::string& name : CLI::detail::split(list, ',')) {
        const auto* found = std::ranges::find(traffic_names, name);
        if (found == traffic_names.end())
            refuse("\"{}\" is none of {}", name, fmt::join(traffic_names, ", "));
        kinds.insert(static_cast<Traffic>(found - traffic_names.begin()));
    }
    return kinds;
}

LinkFault link_fault_in(std::string_view text, bool up)
{
    const size_t at = text.find('@');
    return {.port = number_in<u8>(text.substr(0, at), 1, Adapter::port_count),
            .up = up,
            .after = at == std::string_view::npos ? Duration{} : duration_in(text.substr(at + 1))};
}

u16 opcode_in(std::string name)
{
    if (name.starts_with("0x"))
        return number_in<u16>(name, 0, 0xfff);
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
    if (const auto opcode = Card::command_opcode(name))
        return *opcode;
    refuse("the card has no command \"{}\"", name);
}

/// NAME[,status=N][,skip=N][,count=N]
FirmwareFault command_fault_in(const std::string& text, std::optional<u8> status)
{
    const auto parts = CLI::detail::split(text, ',');
    FirmwareFault fault = {
        .opcode = opcode_in(parts.at(0)), .status = status, .skip = 0, .count = 1};
    for (const std::string_view part : std::span(parts).subspan(1)) {
        const std::string_view value = part.substr(part.find('=') + 1);
        if (part.starts_with("status=") && status)
            fault.status = number_in<u8>(value, 1, 0xff);
        else if (part.starts_with("skip="))
            fault.skip = number_in(value, 0U, any_count);
        else if (part.starts_with("count="))
            fault.count = number_in(value, 0U, any_count);
        else
            refuse("\"{}\" is not {}skip=N or count=N", part, status ? "status=N, " : "");
    }
    return fault;
}

/// A CLI11 parser whose options may repeat, and take their values in either case.
class Parser : public CLI::App {
public:
    Parser(std::string description, Faults& faults) : CLI::App(std::move(description), "hermon-sim")
    {
        option_defaults()->ignore_case()->take_last();
        add_faults(faults);
    }

    CLI::Option* add(const char* name, const char* type, const char* help,
                     const std::function<void(const std::string&)>& read)
    {
        const auto read_all = [name, read](const CLI::results_t& values) {
            try {
                for (const std::string& value : values)
                    read(CLI::detail::to_lower(value));
            } catch (const std::invalid_argument& error) {
                throw CLI::ValidationError(name, error.what());
            }
            return true;
        };
        return add_option(name, read_all, help)->type_name(type)->take_all();
    }

private:
    void add_faults(Faults& faults);
};

void Parser::add_faults(Faults& faults)
{
    using Text = const std::string&;
    option_defaults()->group("Faults, which the control socket takes too");
    add("--card", "N", "Apply them to this card alone, counting from 0", [&](Text text) {
        if (faults.card)
            refuse("one line can name one card; send another's faults to the control socket");
        faults.card = number_in(text, 0U, most_cards - 1);
    });
    add("--drop", "SHARE", "Lose this share of the packets sent, such as 0.01 or 1%",
        [&](Text text) { faults.drop = probability_in(text); });
    add("--drop-next", "N", "Lose the next N packets",
        [&](Text text) { faults.drop_next = number_in(text, 0U, any_count); });
    add("--delay", "TIME", "Delay packets by this much, such as 50us, 2ms or 1s",
        [&](Text text) { faults.delay = duration_in(text); });
    add("--jitter", "TIME", "And at random by up to this much more, in order",
        [&](Text text) { faults.jitter = duration_in(text); });
    add("--affect", "KIND,...", "Which packets: sa, cm, mad, ud, uc, rc (the default), or smp",
        [&](Text text) { faults.affected = traffic_in(text); });
    add("--link-down", "PORT[@TIME]", "Pull a port's cable, now or later",
        [&](Text text) { faults.links.push_back(link_fault_in(text, false)); });
    add("--link-up", "PORT[@TIME]", "Plug it in",
        [&](Text text) { faults.links.push_back(link_fault_in(text, true)); });
    add("--delay-completions", "TIME", "Hold back completions at random by up to this much",
        [&](Text text) { faults.completion_delay = duration_in(text); });
    add("--fail-command", "NAME[,...]", "Fail a firmware command; takes status=, skip= and count=",
        [&](Text text) { faults.commands.push_back(command_fault_in(text, internal_error)); });
    add("--ignore-command", "NAME[,...]", "Never answer one; takes skip= and count=",
        [&](Text text) { faults.commands.push_back(command_fault_in(text, {})); });
    add_flag("--catastrophic-error", faults.catastrophic_error,
             "Report that the firmware has died");
    option_defaults()->group("Options");
}

void add_setup(Parser& parser, Options& options)
{
    using Text = const std::string&;
    parser.add("--cards", "N", "How many cards the guest has (default 1)",
               [&](Text text) { options.cards = number_in(text, 1U, most_cards); });
    parser.add("--ports", "N", "How many ports of each have a cable (default 1)", [&](Text text) {
        options.ports = number_in<unsigned>(text, 0, Adapter::port_count);
    });
    parser.add_option("--fabric", options.fabric, "Join all others that name this directory")
        ->type_name("DIRECTORY");
    parser.add("--member", "N", "Which member to be, and so which GUIDs (default: the first free)",
               [&](Text text) { options.member = number_in<u8>(text, 0, Membership::limit - 1); });
    parser.add_option("--control", options.control, "Take faults and give counters on this socket")
        ->type_name("PATH");
    parser.add_option("--log", options.log, "Say here what was refused (default: stderr)")
        ->type_name("FILE");
    parser.add_option("--pcap", options.capture, "Record the packets")->type_name("FILE");
    parser.add("--seed", "N", "For the random faults (default 1)",
               [&](Text text) { options.seed = number_in(text, 0ULL, ~0ULL); });
}

} // namespace

std::optional<Options> parse_options(std::span<char*> arguments)
{
    const auto dashes = std::ranges::find(arguments, std::string_view("--"));
    Options options;
    Parser parser("Runs QEMU with models of Mellanox's ConnectX on an InfiniBand switch",
                  options.faults);
    add_setup(parser, options);
    parser.allow_extras()->footer("QEMU's command follows the options and --, as in\n"
                                  "  hermon-sim --cards 2 -- qemu-system-x86_64 -m 2G ...");
    parser.get_formatter()->column_width(32);
    try {
        parser.parse(static_cast<int>(dashes - arguments.begin()), arguments.data());
    } catch (const CLI::Success& help) {
        parser.exit(help);
        return {};
    } catch (const CLI::ParseError& error) {
        throw UsageError(error.what());
    }
    if (arguments.end() - dashes < 2)
        throw UsageError("QEMU's command must follow --");
    if (parser.remaining_size())
        throw UsageError(fmt::format("there is no option {}", parser.remaining().front()));
    if (options.faults.catastrophic_error)
        throw UsageError("--catastrophic-error is for the control socket: a reset would end it");
    options.command.assign(dashes + 1, arguments.end());
    return options;
}

Faults parse_faults(const std::string& line)
{
    Faults faults;
    Parser parser("", faults);
    parser.set_help_flag();
    std::istringstream text(line);
    std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
    std::ranges::reverse(words); // CLI11 takes them from the back.
    try {
        parser.parse(words);
    } catch (const CLI::ParseError& error) {
        throw UsageError(error.what());
    }
    return faults;
}

} // namespace cmxx::sim
