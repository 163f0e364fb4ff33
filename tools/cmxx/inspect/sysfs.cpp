// SPDX-License-Identifier: GPL-2.0
#include "inspect/sysfs.hpp"

#include <algorithm>
#include <fstream>

namespace cmxx::inspect {

std::string first_line(const Path& file)
{
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

std::vector<Path> entries(const Path& directory)
{
    std::error_code gone;
    std::vector<Path> found(std::filesystem::directory_iterator(directory, gone), {});
    std::ranges::sort(found);
    return found;
}

bool is_there(const Path& path)
{
    std::error_code unreadable;
    return std::filesystem::exists(path, unreadable);
}

} // namespace cmxx::inspect
