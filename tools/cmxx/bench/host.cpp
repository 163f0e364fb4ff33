// SPDX-License-Identifier: GPL-2.0
#include "bench/host.hpp"

#include "error.hpp"

#include <fstream>
#include <string>
#include <thread>

namespace cmxx::bench {

Duration idle_time()
{
    double up = 0;
    double idle = 0;
    if (!(std::ifstream("/proc/uptime") >> up >> idle))
        fail("cannot read /proc/uptime");
    return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(idle));
}

std::int64_t settled_kernel_memory()
{
    std::this_thread::sleep_for(std::chrono::seconds(1));

    std::ifstream meminfo("/proc/meminfo");
    if (!meminfo)
        fail("cannot read /proc/meminfo");
    std::int64_t total_kib = 0;
    std::int64_t kib = 0;
    for (std::string name, unit; meminfo >> name >> kib && std::getline(meminfo, unit);) {
        if (name == "Slab:" || name == "VmallocUsed:" || name == "Percpu:")
            total_kib += kib;
    }
    return total_kib * 1024;
}

} // namespace cmxx::bench
