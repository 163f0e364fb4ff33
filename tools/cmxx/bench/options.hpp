// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <string>

namespace cmxx::bench {

/// What every form of `cmxx bench` takes.
struct CommonOptions {
    std::string address;
    std::string server_address;
    std::uint16_t port = 13579;
    unsigned count = 1000;
    /// Longer than the 78 s that a connection manager takes to give up on a silent peer.
    unsigned timeout_seconds = 100;
    bool json = false;
};

struct LifeOptions : CommonOptions {
    bool listen = false;
    bool datagram = false;

    unsigned in_flight = 1;
    unsigned warmup = 100;
    unsigned idle = 0;
    bool storm = false;
    bool with_qp = false;

    int backlog = 1024;
    unsigned accept_delay_us = 0;
    unsigned extra_listeners = 0;
};

struct ProbeOptions : CommonOptions {
    std::string operation;
    unsigned among = 100;
    std::string group = "239.1.1.1";
    std::string command;
    std::string prepare;
};

} // namespace cmxx::bench
