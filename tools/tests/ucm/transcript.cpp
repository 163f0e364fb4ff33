// SPDX-License-Identifier: GPL-2.0
#include "transcript.hpp"

#include <fmt/core.h>

namespace cmxx::ucm {
namespace {

constexpr uint16_t first_ephemeral_port = 32768;
constexpr uint16_t any_ephemeral_port = 0xeeee;
constexpr uint32_t label_mask = 0xfffff;
constexpr uint32_t any_hashed_label = 0xeeeee;

std::string dump(const Response& response)
{
    size_t end = sizeof(response.bytes);
    while (end && response.bytes[end - 1] == Response::filling)
        --end;
    constexpr auto digits = "0123456789abcdef";
    std::string text = fmt::format("({} bytes)", end);
    for (size_t at = 0; at < end; ++at) {
        const uint8_t byte = response.bytes[at];
        if (byte && (at == 0 || !response.bytes[at - 1]))
            text += fmt::format(" {}=", at);
        if (byte)
            text += {digits[byte >> 4], digits[byte & 0xf]};
    }
    return text;
}

void steady_port(auto& field)
{
    constexpr size_t size = std::min(sizeof(field), sizeof(Address));
    Address address{};
    memcpy(&address, &field, size);
    if (address.size() && address.port() >= first_ephemeral_port)
        address.set_port(any_ephemeral_port);
    address.copy_to(field);
}

} // namespace

/// A RoCE flow label is 31 times the source port, plus the destination port.
uint32_t Transcript::steady_label(uint32_t label) const
{
    for (const uint16_t port : ports_)
        for (const uint32_t product : {label - port, label + label_mask + 1 - port})
            if (product % 31 == 0 && product / 31 >= first_ephemeral_port && product / 31 <= 0xffff)
                return any_hashed_label;
    return label;
}

/// Numbered as they appear, so that the two ends must still agree.
uint32_t Transcript::steady_psn(uint32_t psn)
{
    return psn ? psns_.try_emplace(psn, psns_.size() + 1).first->second : 0;
}

std::string Transcript::route(Response response) const
{
    steady_port(response.route.src_addr);
    steady_port(response.route.dst_addr);
    for (ib_user_path_rec& path : response.route.ib_route)
        path.flow_label = htobe32(steady_label(be32toh(path.flow_label)));
    return dump(response);
}

std::string Transcript::addresses(Response response)
{
    steady_port(response.addresses.src_addr);
    steady_port(response.addresses.dst_addr);
    return dump(response);
}

std::string Transcript::paths(Response response) const
{
    constexpr size_t label_and_hop_limit = 11;
    for (ib_path_rec_data& record : response.paths.records) {
        const uint32_t word = be32toh(record.path_rec[label_and_hop_limit]);
        if (record.flags >> 24 != Response::filling)
            record.path_rec[label_and_hop_limit] =
                htobe32((word & ~(label_mask << 8)) | steady_label(word >> 8 & label_mask) << 8);
    }
    return dump(response);
}

std::string Transcript::qp(Response response)
{
    response.qp.rq_psn = steady_psn(response.qp.rq_psn);
    response.qp.sq_psn = steady_psn(response.qp.sq_psn);
    response.qp.ah_attr.grh.flow_label = steady_label(response.qp.ah_attr.grh.flow_label);
    return dump(response);
}

std::string Transcript::event(Response response, bool is_datagram) const
{
    Event& event = response.event;
    event.id = 0;
    if (is_datagram)
        event.param.ud.ah_attr.grh.flow_label = steady_label(event.param.ud.ah_attr.grh.flow_label);
    // A deliberate difference: Linux passes on whatever siw had read of a malformed reply.
    if (kind_of(event) == EventKind::connect_error) {
        std::ranges::fill(event.param.conn.private_data, 0);
        event.param.conn.private_data_len = 0;
    }
    return fmt::format("{} status {} {}", name_of(kind_of(event)), static_cast<int>(event.status),
                       dump(response));
}

} // namespace cmxx::ucm
