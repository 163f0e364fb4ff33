// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "kunit/test.hpp"

namespace cmxx::test {

/// A file under the first port's folder in sysfs, such as "cm_rx_drops/malformed".
inline u32 port_counter(ib_device& device, const char* name)
{
    char file[96];
    char text[24] = {};
    u32 value = 0;
    scnprintf(file, sizeof(file), "/sys/class/infiniband/%s/ports/1/%s", ib_device_name(&device),
              name);
    EXPECT(read_small_file(file, text, sizeof(text) - 1) > 0 && !kstrtouint(text, 10, &value));
    return value;
}

} // namespace cmxx::test
