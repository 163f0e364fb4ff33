// SPDX-License-Identifier: GPL-2.0
#include "rdma/reasons.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

namespace cmxx::rdma {
namespace {

struct Row {
    int number;
    const char* slug;
    const char* words;
};

constexpr auto reject_reasons = std::to_array<Row>({
    {1, "no_qp", "it has no queue pair to spare"},
    {2, "no_eec", "it has no end-to-end context to spare"},
    {3, "no_resources", "it is short of resources"},
    {4, "timeout", "it stopped waiting"},
    {5, "unsupported", "it does not support such a request"},
    {6, "invalid_comm_id", "it does not know the connection"},
    {7, "invalid_comm_instance", "the message does not fit the connection that it names"},
    {reject_no_listener, "invalid_service_id", "nothing listens on that port"},
    {9, "invalid_transport_type", "it does not offer that type of queue pair"},
    {10, "stale_connection", "it still has an earlier connection to the same queue pair"},
    {11, "rdc_does_not_exist", "it has no such reliable datagram channel"},
    {12, "invalid_gid", "it does not accept the path's GID"},
    {13, "invalid_lid", "it does not accept the path's LID"},
    {14, "invalid_sl", "it does not accept the path's service level"},
    {15, "invalid_traffic_class", "it does not accept the path's traffic class"},
    {16, "invalid_hop_limit", "it does not accept the path's hop limit"},
    {17, "invalid_packet_rate", "it does not accept the path's rate"},
    {18, "invalid_alt_gid", "it does not accept the alternate path's GID"},
    {19, "invalid_alt_lid", "it does not accept the alternate path's LID"},
    {20, "invalid_alt_sl", "it does not accept the alternate path's service level"},
    {21, "invalid_alt_traffic_class", "it does not accept the alternate path's traffic class"},
    {22, "invalid_alt_hop_limit", "it does not accept the alternate path's hop limit"},
    {23, "invalid_alt_packet_rate", "it does not accept the alternate path's rate"},
    {24, "port_and_cm_redirect", "it wants another connection manager asked, on another port"},
    {25, "port_redirect", "it wants another of its ports used"},
    {26, "invalid_mtu", "it cannot use the path's MTU"},
    {27, "insufficient_responder_resources", "it cannot serve that many RDMA reads at a time"},
    {28, "consumer_defined", "its program or its connection manager refused"},
    {29, "invalid_rnr_retry", "it does not accept the receiver-not-ready retry count"},
    {30, "duplicate_local_comm_id", "it already has a connection with the same id from us"},
    {31, "invalid_class_version", "it speaks another version of the protocol"},
    {32, "invalid_flow_label", "it does not accept the path's flow label"},
    {33, "invalid_alt_flow_label", "it does not accept the alternate path's flow label"},
    {35, "vendor_option_not_supported", "it does not support the vendor's option"},
});

constexpr auto look_up_statuses = std::to_array<Row>({
    {1, "unsupported", "no datagram service listens on that port"},
    {2, "rejected", "its program refused the look-up"},
    {3, "no_qp", "its datagram service has no queue pair"},
    {4, "redirect", "it wants the look-up sent elsewhere"},
    {5, "unsupported_version", "it speaks another version of the look-up protocol"},
});

Reason find(std::span<const Row> rows, int number)
{
    const auto row = std::ranges::find(rows, number, &Row::number);
    if (row != rows.end())
        return {row->slug, row->words};
    return {fmt::format("reason_{}", number), fmt::format("it gave the unknown reason {}", number)};
}

} // namespace

Reason reject_reason(int number)
{
    return find(reject_reasons, number);
}

Reason look_up_status(int number)
{
    return find(look_up_statuses, number);
}

} // namespace cmxx::rdma
