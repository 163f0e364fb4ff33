// SPDX-License-Identifier: GPL-2.0
#include "inspect/findings.hpp"

#include "inspect/names.hpp"
#include "inspect/sysfs.hpp"
#include "text.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace cmxx::inspect {
namespace {

using enum Finding::Severity;
using Findings = std::vector<Finding>;
using Which = std::optional<Build> Module::*;

constexpr const char* manager_node = "/dev/infiniband/rdma_cm";
constexpr const char* switch_remedy = "Reboot, or run 'sudo cmxx-modules switch'.";
/// The smallest RDMA MTU, and the headers that the kernel reserves.
constexpr unsigned smallest_roce_mtu = 256 + 96;
constexpr rlim_t usual_locked_memory = 8 << 20;

std::vector<std::string> names_made(const Modules& modules, Which which, bool by_us)
{
    std::vector<std::string> names;
    for (const Module& module : modules.manager) {
        if (const auto& build = module.*which; build && (build->maker == Maker::cmxx) == by_us)
            names.push_back(module.name);
    }
    return names;
}

std::optional<std::string> mix_of(const Modules& modules, Which which)
{
    const auto ours = names_made(modules, which, true);
    const auto others = names_made(modules, which, false);
    if (ours.empty() || others.empty())
        return {};
    return fmt::format("cmxx's {} beside another {}", fmt::join(ours, ", "),
                       fmt::join(others, ", "));
}

/// Returns whether a reboot would load a sound set.
bool check_installed(const Modules& modules, Findings& findings)
{
    const std::size_t before = findings.size();
    const bool ours = !names_made(modules, &Module::installed, true).empty();
    const auto& core = modules.installed_core;
    const auto is_unsigned = [](const Module& module) {
        return module.installed && !module.installed->is_signed;
    };

    if (const auto mix = mix_of(modules, &Module::installed)) {
        findings.push_back({problem, "installed_mix", "the installed modules are a mix: " + *mix,
                            "Run 'sudo cmxx-modules remove', and then install again."});
    } else if (ours && core && core->maker != Maker::kernel) {
        findings.push_back({problem, "foreign_core",
                            "cmxx is built for the kernel's own ib_core, not for " + core->path,
                            "Run 'sudo cmxx-modules remove', or remove the other RDMA stack."});
    } else if (ours && modules.signatures_enforced &&
               std::ranges::any_of(modules.manager, is_unsigned)) {
        findings.push_back({problem, "unsigned_modules",
                            "cmxx's modules are not signed, and this kernel loads only signed ones",
                            "Install the package, which signs them, or run 'sudo cmxx-modules "
                            "remove'."});
    }
    return findings.size() == before;
}

void check_modules(const Modules& modules, Findings& findings)
{
    const bool sound = check_installed(modules, findings);
    if (const auto mix = mix_of(modules, &Module::loaded)) {
        findings.push_back(
            {problem, "loaded_mix", "the loaded modules are a mix: " + *mix, switch_remedy});
        return;
    }
    // A reboot or a switch would load what is unsound.
    if (!sound)
        return;

    // A container sees no installed modules at all.
    const bool not_built =
        modules.has_sources && !names_made(modules, &Module::installed, false).empty();
    if (not_built) {
        findings.push_back({note, "not_built",
                            "cmxx's modules are not installed for kernel " + modules.kernel_release,
                            "Unless they were removed on purpose, run 'sudo cmxx-modules install', "
                            "which says what stops it."});
    }

    const auto is_replaced = [](const Module& module) {
        const auto& [name, loaded, installed] = module;
        return loaded && installed && one_of(Maker::cmxx, loaded->maker, installed->maker) &&
               name_of(loaded) != name_of(installed);
    };
    const auto replaced = std::ranges::find_if(modules.manager, is_replaced);
    if (replaced != modules.manager.end()) {
        findings.push_back(
            {problem, "installed_not_loaded",
             fmt::format("the modules of {} are installed, but those of {} are in use",
                         name_of(replaced->installed), name_of(replaced->loaded)),
             switch_remedy});
    } else if (modules.has_other_build) {
        findings.push_back({problem, "installed_not_loaded",
                            "the installed modules are another build than those in use",
                            switch_remedy});
    } else if (!not_built && !names_made(modules, &Module::loaded, false).empty()) {
        findings.push_back(
            {note, "not_cmxx", "the modules in use are not cmxx's, which list, why and stats need",
             "Install cmxx-dkms, and then reboot or run 'sudo cmxx-modules switch'."});
    }
}

/// What keeps this user from opening it.
std::optional<Finding> fault_of_node(const std::string& node, const char* module)
{
    if (!is_there(node)) {
        return Finding{problem, "no_device_node", node + " does not exist",
                       fmt::format("Run 'sudo modprobe {}'. A container needs /dev/infiniband "
                                   "passed in.",
                                   module)};
    }
    if (access(node.c_str(), R_OK | W_OK) != 0) {
        return Finding{
            problem, "no_access", "this user may not open " + node,
            fmt::format("Run 'sudo chmod a+rw {}'. rdma-core has udev rules that do so.", node)};
    }
    return {};
}

std::optional<Finding> fault_of_verbs(const Device& device)
{
    const std::string node = device.verbs_node.empty()
                                 ? fmt::format("the verbs node of {}", device.name)
                                 : device.verbs_node;
    if (auto fault = fault_of_node(node, "ib_uverbs"); fault || device.has_provider)
        return fault;
    return Finding{problem, "no_provider", "libibverbs has no provider for " + device.name,
                   "Install ibverbs-providers, or the vendor's provider."};
}

bool is_addressed(const Interface& interface)
{
    return !interface.addresses.empty();
}

bool has_address(const Port& port)
{
    return std::ranges::any_of(port.interfaces, is_addressed);
}

/// The interface that must be set up before the port can connect, if there is one.
const Interface* missed_interface(const std::vector<Interface>& interfaces, bool port_is_active)
{
    const Interface& own = interfaces.front();
    if (!own.is_up && (!port_is_active || std::ranges::none_of(interfaces, &Interface::is_up)))
        return &own;
    const auto serves = [](const Interface& one) { return one.is_up && is_addressed(one); };
    const auto addressed = std::ranges::find_if(interfaces, is_addressed);
    return addressed == interfaces.end() || std::ranges::any_of(interfaces, serves) ? nullptr
                                                                                    : &*addressed;
}

/// The first thing that keeps the port from making connections.
std::optional<Finding> fault_of(const std::string& where, const Port& port)
{
    const bool infiniband = port.transport == abi::Transport::infiniband;
    if (infiniband && one_of(port.state, Port::State::initializing, Port::State::armed)) {
        return Finding{problem, "no_subnet_manager",
                       where + " has a link, but no subnet manager has brought it up",
                       "Run opensm on one host of the fabric, or turn on a switch's manager."};
    }
    Finding down = {problem, "port_down", where + " is down",
                    "Check the cable and the switch port."};
    const bool active = one_of(port.state, Port::State::active, Port::State::active_deferred);
    if (infiniband && !active)
        return down;
    if (port.interfaces.empty() && infiniband) {
        return Finding{problem, "no_ipoib",
                       where + " has no IPoIB interface, so it has no IP address to connect by",
                       "Run 'sudo modprobe ib_ipoib', and give the interface an address."};
    }
    if (port.interfaces.empty()) {
        return Finding{problem, "no_interface",
                       where + " has no interface in this network namespace",
                       "Run the program in the namespace that has the interface."};
    }

    if (const Interface* missed = missed_interface(port.interfaces, active)) {
        return Finding{problem, "interface_down",
                       fmt::format("{}, an interface of {}, is down", missed->name, where),
                       fmt::format("Run 'sudo ip link set {} up'.", missed->name)};
    }
    if (!active)
        return down;
    if (!has_address(port)) {
        const std::string& name = port.interfaces.front().name;
        return Finding{problem, "no_address",
                       fmt::format("{}, the interface of {}, has no IP address", name, where),
                       fmt::format("Run 'sudo ip address add ADDRESS/PREFIX dev {}'.", name)};
    }
    for (const Interface& one : port.interfaces) {
        if (port.transport == abi::Transport::roce && one.mtu < smallest_roce_mtu) {
            return Finding{problem, "mtu_too_small",
                           fmt::format("the MTU of {} is {}, and RoCE needs {}", one.name, one.mtu,
                                       smallest_roce_mtu),
                           fmt::format("Run 'sudo ip link set {} mtu 1500'.", one.name)};
        }
    }
    return {};
}

void check_devices(const std::vector<Device>& devices, Findings& findings)
{
    Findings spare;
    bool any_works = false;
    for (const Device& device : devices) {
        const auto verbs_fault = fault_of_verbs(device);
        if (verbs_fault)
            (std::ranges::any_of(device.ports, has_address) ? findings : spare)
                .push_back(*verbs_fault);
        for (const Port& port : device.ports) {
            if (const auto fault = fault_of(port_name(device.name, port.number), port))
                (has_address(port) ? findings : spare).push_back(*fault);
            else if (!verbs_fault)
                any_works = true;
        }
    }
    // A port or a device that has no address here is not missed while another works.
    for (Finding& finding : spare) {
        finding.severity = any_works ? note : problem;
        findings.push_back(finding);
    }
}

/// An address belongs to the first device that has it, whatever the peer speaks.
void check_shared_interfaces(const std::vector<Device>& devices, Findings& findings)
{
    std::map<std::string, std::map<abi::Transport, std::string>> users;
    for (const Device& device : devices) {
        for (const Port& port : device.ports) {
            if (!port.interfaces.empty())
                users[port.interfaces.front().name][port.transport] = device.name;
        }
    }
    for (const auto& [interface, names] : users) {
        if (names.size() > 1) {
            findings.push_back(
                {note, "shared_interface",
                 fmt::format("{} and {} are both on {}, and connections from its "
                             "addresses use only the one that was added first",
                             names.begin()->second, names.rbegin()->second, interface),
                 "Remove the one that the peers do not have, with 'rdma link "
                 "delete'."});
        }
    }
}

/// It takes CAP_IPC_LOCK in the first user namespace, which a container's root seldom has.
bool may_lock_any_amount()
{
    const std::string users = first_line("/proc/self/uid_map");
    const bool maps_every_user = users.empty() || users.ends_with(" 4294967295");
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
    return maps_every_user && syscall(SYS_capget, &header, sets.data()) == 0 &&
           (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

void check_locked_memory(Findings& findings)
{
    rlimit limit = {};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= usual_locked_memory ||
        may_lock_any_amount())
        return;
    findings.push_back({problem, "locked_memory",
                        fmt::format("this user may lock only {}, so registering memory will fail",
                                    size_in_words(limit.rlim_cur)),
                        "Raise memlock in /etc/security/limits.conf, a service's LimitMEMLOCK, or "
                        "a container's --ulimit memlock."});
}

void check_overload(const std::vector<PortCounters>& counters, Findings& findings)
{
    for (const PortCounters& port : counters) {
        const auto dropped = port.drops.find("overload");
        if (dropped == port.drops.end() || dropped->second == 0)
            continue;
        findings.push_back(
            {note, "overload",
             fmt::format("{} has dropped {} for overload", port_name(port.device, port.port),
                         counted(dropped->second, "message")),
             "Their senders try again. 'cmxx stats --watch' shows whether it goes "
             "on."});
    }
}

} // namespace

std::vector<Finding> diagnose(const Setup& setup)
{
    Findings findings;
    check_modules(setup.modules, findings);
    if (const auto fault = fault_of_node(manager_node, "rdma_ucm"))
        findings.push_back(*fault);
    if (setup.devices.empty()) {
        findings.push_back({problem, "no_device", "there is no RDMA device",
                            "Load the card's driver, or make a software device: 'sudo rdma link "
                            "add rxe0 type rxe netdev INTERFACE'."});
    }
    check_devices(setup.devices, findings);
    check_shared_interfaces(setup.devices, findings);
    check_locked_memory(findings);
    check_overload(setup.counters, findings);
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

} // namespace cmxx::inspect
