// SPDX-License-Identifier: GPL-2.0
#include "inspect/findings.hpp"
#include "inspect/inspect.hpp"
#include "inspect/json.hpp"
#include "inspect/names.hpp"
#include "inspect/output.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cmxx::inspect {
namespace {

void print_modules(const Modules& modules)
{
    fmt::print("Kernel {}\n\n", printable(modules.kernel_release));
    Table table({"MODULE", "LOADED", "INSTALLED", "FILE"});
    for (const auto& [name, loaded, installed] : modules.manager)
        table.add({name, name_of(loaded), name_of(installed), installed ? installed->path : "-"});
    table.print();
}

void print_devices(const std::vector<Device>& devices)
{
    Table table({"PORT", "TRANSPORT", "STATE", "INTERFACE", "MTU", "ADDRESSES"});
    for (const Device& device : devices) {
        for (const Port& port : device.ports) {
            const auto add = [&](const std::string& interface, const std::string& mtu,
                                 const std::string& addresses) {
                table.add({port_name(device.name, port.number), title_of(port.transport),
                           name_of(port.state), interface, mtu, addresses});
            };
            if (port.interfaces.empty())
                add("-", "-", "-");
            for (const Interface& one : port.interfaces) {
                add(one.name, fmt::to_string(one.mtu),
                    one.addresses.empty() ? "-" : fmt::to_string(fmt::join(one.addresses, " ")));
            }
        }
    }
    fmt::print("\n");
    table.print();
}

bool is_problem(const Finding& finding)
{
    return finding.severity == Finding::Severity::problem;
}

void print_findings(const std::vector<Finding>& findings, bool healthy)
{
    fmt::print("\n");
    for (const Finding& finding : findings) {
        fmt::print("{} {}\n    {}\n",
                   is_problem(finding) ? paint(Colour::bad, "Problem:")
                                       : paint(Colour::notice, "Note:"),
                   printable(finding.text), printable(finding.remedy));
    }
    if (healthy)
        fmt::print("{}\n", paint(Colour::good, "No problems found."));
}

} // namespace

bool run_status(const Options& options)
{
    begin_output();
    const Setup setup = {survey_modules(), survey_devices(), read_port_counters()};
    const std::vector<Finding> findings = diagnose(setup);
    const bool healthy = std::ranges::none_of(findings, is_problem);
    if (options.json) {
        print_json(setup, findings, healthy);
    } else {
        print_modules(setup.modules);
        if (!setup.devices.empty())
            print_devices(setup.devices);
        print_findings(findings, healthy);
    }
    flush_output();
    return healthy;
}

} // namespace cmxx::inspect
