// SPDX-License-Identifier: GPL-2.0
#include "inspect/modules.hpp"

#include "error.hpp"
#include "inspect/sysfs.hpp"
#include "owned.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <sstream>

namespace cmxx::inspect {
namespace {

constexpr const char* module_class = "/sys/module";
constexpr std::array manager_names = {"ib_cm", "iw_cm", "rdma_cm", "rdma_ucm"};

using Fields = std::map<std::string, std::string>;

/// Whatever the script prints. A container may lack its programs or their files.
std::string output_of(const std::string& script)
{
    const std::string quiet = "PATH=$PATH:/usr/sbin:/sbin; exec 2>/dev/null; " + script;
    const Owned<FILE, pclose> pipe(check(popen(quiet.c_str(), "re"), "cannot run modinfo"));
    std::string output;
    std::array<char, 64 << 10> buffer = {};
    while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), pipe.get()))
        output.append(buffer.data(), size);
    return output;
}

/// modinfo knows depmod's order, and every kind of compression. It leaves out a module that it
/// cannot find.
std::vector<Fields> ask_modinfo()
{
    std::istringstream output(
        output_of(fmt::format("modinfo ib_core {}", fmt::join(manager_names, " "))));
    std::vector<Fields> modules(1);
    for (std::string line; std::getline(output, line);) {
        const std::size_t colon = line.find(':');
        const std::size_t value = line.find_first_not_of(' ', colon + 1);
        if (colon == std::string::npos || value == std::string::npos)
            continue;
        const std::string key = line.substr(0, colon);
        // A file's fields begin with its path, and a built-in module's with its name.
        if ((key == "filename" || key == "name") && modules.back().contains(key))
            modules.emplace_back();
        modules.back()[key] = line.substr(value);
    }
    return modules;
}

std::map<std::string, Build> installed_builds()
{
    std::map<std::string, Build> builds;
    for (Fields& fields : ask_modinfo()) {
        const bool in_tree = fields["intree"] == "Y" || fields["filename"] == "(builtin)";
        const Maker maker = fields["description"].ends_with("(cmxx)") ? Maker::cmxx
                            : in_tree                                 ? Maker::kernel
                                                                      : Maker::other;
        builds[fields["name"]] = {maker, fields["version"], fields["filename"],
                                  fields.contains("sig_id")};
    }
    return builds;
}

/// sysfs has a loaded module's build id, as the same ELF note that is in its file.
bool is_other_build(const Module& module)
{
    const auto is_ours = [](const auto& build) { return build && build->maker == Maker::cmxx; };
    if (!is_ours(module.loaded) || !is_ours(module.installed))
        return false;
    std::ostringstream note;
    note << std::ifstream(Path(module_class) / module.name / "notes/.note.gnu.build-id").rdbuf();
    const std::string file =
        output_of(fmt::format(R"sh(xzcat -f "$(modinfo -n {})")sh", module.name));
    return file.starts_with(ELFMAG) && !file.contains(note.str());
}

bool signatures_enforced()
{
    const std::string lockdown = first_line("/sys/kernel/security/lockdown");
    return first_line("/sys/module/module/parameters/sig_enforce") == "Y" ||
           (!lockdown.empty() && !lockdown.contains("[none]"));
}

} // namespace

std::optional<Build> loaded_build(const std::string& name)
{
    const Path module = Path(module_class) / name;
    if (!is_there(module))
        return {};
    const bool out_of_tree = first_line(module / "taint").contains('O');
    const Maker maker = is_there(module / "notes/.note.cmxx") ? Maker::cmxx
                        : out_of_tree                         ? Maker::other
                                                              : Maker::kernel;
    return Build{maker, first_line(module / "version")};
}

Modules survey_modules()
{
    const std::map<std::string, Build> builds = installed_builds();
    const auto installed = [&](const char* name) {
        return builds.contains(name) ? std::optional(builds.at(name)) : std::nullopt;
    };
    utsname host = {};
    check(uname(&host), "cannot learn the kernel's release");

    Modules modules;
    modules.kernel_release = host.release;
    for (const char* name : manager_names)
        modules.manager.push_back({name, loaded_build(name), installed(name)});
    modules.has_other_build = std::ranges::any_of(modules.manager, is_other_build);
    modules.installed_core = installed("ib_core");
    modules.has_sources = std::ranges::any_of(entries("/usr/src"), [](const Path& sources) {
        return sources.filename().string().starts_with("cmxx-") && is_there(sources / "dkms.conf");
    });
    modules.signatures_enforced = signatures_enforced();
    return modules;
}

} // namespace cmxx::inspect
