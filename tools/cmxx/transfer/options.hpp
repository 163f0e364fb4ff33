// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/role.hpp"

#include <optional>
#include <string>

namespace cmxx::transfer {

enum class Job { send, receive, write, read, respond };
enum class AddressType { inferred, ipv4, ipv6, gid };

/// Every option of every job, as it was typed.
struct Options {
    Job job = Job::send;

    std::optional<std::string> send_string;
    std::optional<std::string> write_string;
    std::optional<std::string> read_string;
    std::optional<std::string> file;
    std::optional<std::string> output;
    std::optional<std::uint32_t> immediate;

    std::optional<std::string> device;
    std::optional<unsigned> gid_index;
    std::optional<unsigned> connections;
    std::string transport_type = "RC";
    std::optional<std::string> gpu;
    unsigned timeout_seconds = 10;

    bool use_rdma_cm = false;
    std::optional<std::string> server_address;
    std::optional<std::string> server_address_type;
    std::optional<std::uint16_t> listen_port;

    std::optional<std::string> local_descriptor;
    std::optional<std::string> remote_descriptor;
    std::optional<std::string> resource_descriptor;

    static constexpr std::uint16_t default_port = 13579;

    /// Throws UsageError for a wrong value, or for options that do not go together.
    void check() const;

    [[nodiscard]] Role role() const;
    /// The string to transfer, whichever option gave it.
    [[nodiscard]] const std::optional<std::string>& text() const;
    [[nodiscard]] AddressType address_type() const;
    [[nodiscard]] std::uint16_t port() const { return listen_port.value_or(default_port); }
};

} // namespace cmxx::transfer
