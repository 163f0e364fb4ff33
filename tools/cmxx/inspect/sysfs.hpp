// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cmxx::inspect {

using Path = std::filesystem::path;

inline constexpr const char* device_class = "/sys/class/infiniband";

// Devices and modules come and go, so what cannot be read is empty.

std::string first_line(const Path& file);
/// Sorted.
std::vector<Path> entries(const Path& directory);
bool is_there(const Path& path);

} // namespace cmxx::inspect
