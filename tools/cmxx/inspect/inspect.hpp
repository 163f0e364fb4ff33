// SPDX-License-Identifier: GPL-2.0
// The subcommands that look at the connection manager, and their options as they were typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cmxx::inspect {

/// An id must match every option that is given, and one of that option's values.
struct FilterOptions {
    std::vector<std::string> addresses;
    std::vector<std::string> local_addresses;
    std::vector<std::string> peer_addresses;
    std::vector<std::string> ports;
    std::vector<std::string> devices;
    std::vector<std::string> processes;
    std::vector<std::string> users;
    bool ipv4 = false;
    bool ipv6 = false;
};

struct Options {
    bool json = false;
    FilterOptions filter;

    // list
    bool listening = false;
    bool no_header = false;
    std::vector<std::string> states;

    // why
    std::vector<std::string> causes;
    std::optional<std::string> since;
    std::optional<unsigned> last;

    // stats
    bool prometheus = false;
    std::optional<std::string> watch;
    std::optional<unsigned> count;
};

/// Returns whether the set-up has no problem.
bool run_status(const Options& options);
void run_list(const Options& options);
void run_why(const Options& options);
void run_stats(const Options& options);

} // namespace cmxx::inspect
