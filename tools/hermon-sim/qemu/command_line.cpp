// SPDX-License-Identifier: GPL-2.0
#include "qemu/command_line.hpp"

#include "cmxx/error.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>

namespace cmxx::sim {
namespace {

constexpr u64 default_memory = 128 << 20;
constexpr u64 memory_alignment = 8192;
constexpr const char* why_one_thread = "the cards need single-threaded TCG";
constexpr const char* why_our_memory = "the cards need to share the guest's memory";

struct Property {
    std::string key;
    std::string value;
    std::string text;
};

/// Splits "a,b=c" at single commas. A first property without a key gets the `implied` one.
std::vector<Property> properties_in(const std::string& list, const char* implied)
{
    std::vector<Property> properties;
    for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
        end = list.find(',', start);
        while (end != std::string::npos && list[end + 1] == ',')
            end = list.find(',', end + 2);
        end = min(end, list.size());
        const std::string text = list.substr(start, end - start);
        if (const size_t equals = text.find('='); equals != std::string::npos)
            properties.push_back({text.substr(0, equals), text.substr(equals + 1), text});
        else
            properties.push_back({start ? text : implied, text, text});
    }
    return properties;
}

/// As QEMU reads it: a number, perhaps with a fraction, and a unit in either case.
u64 bytes_in(const std::string& size, char default_unit)
{
    constexpr std::string_view units = "BKMGTPE";
    char* rest = nullptr;
    const long double amount = std::strtold(size.c_str(), &rest);
    const size_t unit = units.find(*rest ? std::toupper(*rest) : default_unit);
    const bool well_formed =
        std::isdigit(size[0]) && unit != std::string_view::npos && (!rest[0] || !rest[1]);
    const long double bytes = well_formed ? std::ldexp(amount, 10 * unit) : 0;
    if (!well_formed || bytes >= 0x1p63L)
        fail("cannot read the memory size \"{}\": write it as 512, 512M or 2G", size);
    return static_cast<u64>(std::llround(bytes));
}

/// What the options that are rewritten have said so far.
struct Settings {
    void read_memory(const std::string& list);
    void read_accelerator(const std::string& list);
    /// Returns the properties to keep.
    std::string read_machine(const std::string& list);

    u64 memory = 0;
    u64 machine_memory = 0;
    bool refuses_tcg = false;
    bool accepts_tcg = false;
    std::string accelerator = "tcg,thread=single";
};

void Settings::read_memory(const std::string& list)
{
    for (const Property& property : properties_in(list, "size"))
        if (property.key == "size")
            memory = bytes_in(property.value, 'M');
}

void Settings::read_accelerator(const std::string& list)
{
    const auto properties = properties_in(list, "accel");
    for (const Property& property : properties) {
        if (property.key == "accel" && property.value != "tcg") {
            refuses_tcg = true;
            return;
        }
    }
    accepts_tcg = true;
    for (const Property& property : properties) {
        if (property.key == "thread" && property.value != "single")
            fail("leave out {}: {}", property.text, why_one_thread);
        if (property.key != "thread" && property.key != "accel")
            accelerator += "," + property.text;
    }
}

std::string Settings::read_machine(const std::string& list)
{
    std::vector<std::string> kept;
    for (const Property& property : properties_in(list, "type")) {
        if (property.key == "memory-backend")
            fail("leave out {}: {}", property.text, why_our_memory);
        if (property.key == "memory.size")
            machine_memory = bytes_in(property.value, 'B');
        if (property.key != "accel")
            kept.push_back(property.text);
        else
            (property.value.contains("tcg") ? accepts_tcg : refuses_tcg) = true;
    }
    return fmt::format("{}", fmt::join(kept, ","));
}

/// QEMU takes one dash or two.
std::string_view option_in(std::string_view word)
{
    return word.substr(word.starts_with("--") ? 1 : 0);
}

} // namespace

CommandLine::CommandLine(const std::vector<std::string>& given) : words{given.at(0)}
{
    Settings settings;
    for (size_t index = 1; index < given.size(); index++) {
        const std::string& word = given[index];
        const std::string_view option = option_in(word);
        const auto value = [&]() -> const std::string& {
            if (++index == given.size())
                fail("QEMU's {} needs a value", word);
            return given[index];
        };

        is_counted |= option == "-icount";
        if (option == "-accel") {
            settings.read_accelerator(value());
        } else if (one_of(option, "-machine", "-M")) {
            if (std::string kept = settings.read_machine(value()); !kept.empty())
                add(word, std::move(kept));
        } else if (option == "-m") {
            add(word, value());
            settings.read_memory(words.back());
        } else if (one_of(option, "-append", "-name")) { // Free text may look like an option.
            add(word, value());
        } else if (option == "-enable-kvm") {
            fail("leave out {}: {}", word, why_one_thread);
        } else if (one_of(option, "-mem-path", "-numa")) {
            fail("leave out {}: {}", word, why_our_memory);
        } else if (option == "-daemonize") {
            fail("leave out {}: the cards end when the process that was started does", word);
        } else {
            words.push_back(word);
        }
    }
    if (settings.refuses_tcg && !settings.accepts_tcg)
        fail("choose the accelerator tcg, or none: {}", why_one_thread);

    const u64 asked = settings.memory ? settings.memory : settings.machine_memory;
    const u64 memory =
        ((asked ? asked : default_memory) + memory_alignment - 1) & -memory_alignment;
    add("-accel", settings.accelerator);
    add("-object", fmt::format("memory-backend-memfd,id=hermon-ram,share=on,size={}", memory));
    add("-machine", "memory-backend=hermon-ram");
}

void CommandLine::add(std::string option, std::string value)
{
    words.push_back(std::move(option));
    words.push_back(std::move(value));
}

} // namespace cmxx::sim
