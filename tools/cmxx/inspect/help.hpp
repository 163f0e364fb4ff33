// SPDX-License-Identifier: GPL-2.0
// What --help says of status, list, why and stats.
#pragma once

namespace cmxx::inspect {

inline constexpr const char* status_footer =
    R"(It works on Linux's modules too, and for any user. A note is worth knowing and needs no action.
The exit status is 3 if there is a problem.

Examples:
  cmxx status
  cmxx status --json)";

inline constexpr const char* list_footer =
    R"(An id must match every filter. A filter that is repeated, or has commas, matches any of its values.
An ADDRESS is such as 192.0.2.7, 192.0.2.0/24, 192.0.2.7:4420 or [2001:db8::7]:4420.

States:
  bound, resolving-address, address-resolved, resolving-route, route-resolved
  listening
  queued             its request waits for room in the peer's window
  requesting         its request has had no answer
  awaiting-decision  the peer has the request, and its program has not decided
  replied            the peer has accepted, and our program has not confirmed
  offered            our program has not accepted or rejected the request
  accepted           it has accepted, and the peer has not confirmed
  established, disconnecting, disconnected, failed, device-removed
  connecting         as a filter, any from resolving-address to accepted but listening

Examples:
  cmxx list --listening
  cmxx list --state connecting --peer 192.0.2.0/24
  cmxx list --process nvmet_rdma --port 4420 --json)";

inline constexpr const char* why_footer =
    R"(The newest failure comes last. A user sees their own failures, and root sees all in the network
namespace. The filters work as in 'cmxx list'. A TIME is such as 90, 10m, 2h or 1d.

Examples:
  cmxx why --last 1
  cmxx why --since 10m --address 192.0.2.7
  cmxx why --process nvme_rdma --json)";

inline constexpr const char* stats_footer =
    R"(Totals count from the loading of the modules. Rates are averages since then or, with --watch,
since the report before. Ports have rates from the second report on.

Examples:
  cmxx stats
  cmxx stats --watch 5
  cmxx stats --watch --count 10 --json
  cmxx stats --prometheus >cmxx.prom)";

} // namespace cmxx::inspect
