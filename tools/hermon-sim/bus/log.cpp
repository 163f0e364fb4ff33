// SPDX-License-Identifier: GPL-2.0
#include "bus/log.hpp"

namespace cmxx::sim {
namespace {

constexpr unsigned lines_per_period = 50;
constexpr std::chrono::seconds period{2};

} // namespace

bool Log::admit(const char* format)
{
    Allowance& allowance = allowances_[format];
    if (scheduler_.now() - allowance.since >= period)
        allowance = {.since = scheduler_.now(), .used = 0};
    if (allowance.used > lines_per_period)
        return false;
    if (allowance.used++ < lines_per_period)
        return true;
    write(fmt::format("leaving out more lines like \"{}\" for a moment", format));
    return false;
}

void Log::write(std::string_view text)
{
    sink_(fmt::format("{}: {}", source_, text));
}

} // namespace cmxx::sim
