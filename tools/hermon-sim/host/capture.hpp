// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bus/timer.hpp"
#include "cmxx/owned.hpp"
#include "fabric/packet.hpp"

#include <pcap/pcap.h>

#include <string>

namespace cmxx::sim {

/// A pcap file of InfiniBand packets, which can be read while it grows. Their CRCs are zero.
class Capture {
public:
    Capture(Scheduler& scheduler, const std::string& path);

    void record(const Packet& packet);

private:
    Owned<pcap_t, pcap_close> source_;
    Owned<pcap_dumper_t, pcap_dump_close> file_;
    Timer flusher_;
};

} // namespace cmxx::sim
