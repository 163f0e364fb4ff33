// SPDX-License-Identifier: GPL-2.0
// Whose kernel modules are loaded, and whose are installed.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cmxx::inspect {

enum class Maker { cmxx, kernel, other };

struct Build {
    Maker maker;
    std::string version;
    /// These two are known only for an installed module.
    std::string path = {};
    bool is_signed = false;
};

struct Module {
    std::string name;
    std::optional<Build> loaded;
    /// The one that modprobe would load.
    std::optional<Build> installed;
};

struct Modules {
    std::string kernel_release;
    /// The four that cmxx replaces.
    std::vector<Module> manager;
    std::optional<Build> installed_core;
    /// One of ours is loaded, and no installed file is of the same build.
    bool has_other_build = false;
    /// The package's sources are on this host, for dkms to build.
    bool has_sources = false;
    bool signatures_enforced = false;
};

std::optional<Build> loaded_build(const std::string& name);
Modules survey_modules();

} // namespace cmxx::inspect
