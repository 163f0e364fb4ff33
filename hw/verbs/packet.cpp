// SPDX-License-Identifier: GPL-2.0
/// What QP0 and QP1 send. The card puts their WQEs on the wire as they are, headers and all.
#include "hw/verbs/address.hpp"
#include "hw/verbs/device.hpp"
#include "hw/verbs/qp.hpp"
#include "hw/verbs/send_wqe.hpp"

namespace cmxx::hermon::verbs {
namespace {

constexpr u32 use_own_q_key = 1U << 31;

class Headers {
public:
    template <class Header> Header& add()
    {
        auto* header = reinterpret_cast<Header*>(&bytes_[size_]);
        size_ += sizeof(Header);
        return *header;
    }

    u32 size() const { return size_; }
    Bytes bytes() const { return {bytes_.data(), size_}; }

private:
    std::array<u8, longest_packet_headers> bytes_{};
    u32 size_ = 0;
};

void fill(GlobalRouteHeader& header, const prm::AddressVector& route, const ib_gid& source)
{
    header.version = GlobalRouteHeader::current_version;
    header.traffic_class = u8{route.traffic_class};
    header.flow_label = u32{route.flow_label};
    header.next_header = GlobalRouteHeader::transport_follows;
    header.hop_limit = route.hop_limit;
    header.source = Gid::of(source);
    header.destination = route.remote_gid;
}

/// The headers inline, the request's data, and inline again the padding and the CRC's place.
void lay_out(SendWqe& wqe, Bytes headers, const ib_send_wr& request, u32 padding)
{
    constexpr u32 prefix = sizeof(prm::InlineSegment);
    constexpr u32 start = sizeof(prm::ControlSegment);
    constexpr std::array<u8, prm::wqe_size_unit - prefix> zeros{};

    const Bytes first = headers.first(min(headers.size(), send_block - start - prefix));
    const Bytes rest = headers.subspan(first.size());
    const u32 end =
        rest.empty() ? start + prefix + first.size() : send_block + prefix + rest.size();
    const u32 data = round_up(end, prm::wqe_size_unit);
    const u32 trailer = data + request.num_sge * sizeof(prm::DataSegment);

    wqe.put_inline(trailer, Bytes(zeros).first(padding + invariant_crc_bytes));
    wqe.put_data(data, request);
    if (!rest.empty())
        wqe.put_inline(send_block, rest);
    wqe.put_inline(start, first);
    wqe.size = trailer + prm::wqe_size_unit;
}

} // namespace

[[gnu::noinline]] Result<> QueuePair::write_packet(SendWqe wqe, const ib_ud_wr& request)
{
    const prm::AddressVector& route = AddressHandle::of(request.ah).vector();
    const bool is_qp0 = core().qp_type == IB_QPT_SMI;
    const bool is_permissive = route.remote_lid == permissive_lid;
    const bool has_immediate = request.wr.opcode == IB_WR_SEND_WITH_IMM;

    // A level that the subnet manager maps to the management lane is closed to data.
    const u8 lane =
        is_qp0 ? management_lane : device_.port(settings_.port).lane_of(route.service_level);
    TRY(require(is_qp0 || lane != management_lane, EINVAL));
    u16 p_key = 0;
    TRY(check(ib_get_cached_pkey(core().device, settings_.port,
                                 is_qp0 ? settings_.p_key_index : request.pkey_index, &p_key)));
    u32 payload = 0;
    for (const ib_sge& piece : std::span(request.wr.sg_list, request.wr.num_sge))
        payload += piece.length;
    const u32 padding = -payload % sizeof(u32);

    Headers headers;
    auto& local = headers.add<LocalRouteHeader>();
    auto* global = route.has_grh ? &headers.add<GlobalRouteHeader>() : nullptr;
    const u32 routing = headers.size();
    auto& transport = headers.add<DatagramHeader>();
    if (has_immediate)
        headers.add<Be32>() = network_order(request.wr.ex.imm_data);
    const u32 packet = headers.size() + payload + padding + invariant_crc_bytes;

    local.virtual_lane = lane;
    local.service_level = u8{route.service_level};
    local.next_header =
        global ? LocalRouteHeader::global_route_follows : LocalRouteHeader::transport_follows;
    local.destination = u32{route.remote_lid};
    local.source = is_permissive ? permissive_lid : u16{route.path_bits};
    local.packet_words = packet / sizeof(u32);
    if (global) {
        fill(*global, route, request.ah->sgid_attr->gid);
        global->payload_bytes = packet - routing;
    }
    transport.opcode = DatagramHeader::send_only + has_immediate;
    transport.solicited = bool(request.wr.send_flags & IB_SEND_SOLICITED);
    transport.padding = padding;
    transport.p_key = p_key;
    transport.destination_qpn = request.remote_qpn;
    transport.psn = next_psn_++;
    transport.q_key = request.remote_qkey & use_own_q_key ? settings_.q_key : request.remote_qkey;
    transport.source_qpn = core().qp_num;

    wqe.control.raw_management_lane = is_qp0;
    wqe.control.raw_keep_source_lid = is_permissive;
    wqe.control.raw_service_level = u8{route.service_level};
    wqe.control.raw_remote_lid = u32{route.remote_lid};
    lay_out(wqe, headers.bytes(), request.wr, padding);
    wqe.hand_over();
    return {};
}

} // namespace cmxx::hermon::verbs
