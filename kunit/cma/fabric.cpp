// SPDX-License-Identifier: GPL-2.0
/// What happens to a MAD between the fake devices.
#include "kunit/cma/fabric.hpp"

namespace cmxx::test {
namespace {

constexpr u8 administration_class = 0x03;
constexpr u16 path_record = 0x35;

/// IBA 15.2.1.1 and 15.2.5.16, as far as they matter here.
struct PathQuery {
    std::array<u8, 32> administration_header;
    Be64 service_id;
    Gid destination;
    Gid source;
    Be16 destination_lid;
    Be16 source_lid;
    std::array<u8, 10> class_and_partition;
    u8 mtu;
    u8 rate;
    u8 lifetime;
};

/// Zero for a GID that no port has.
u16 lid_of(const Gid& gid)
{
    const u64 side = gid.low >> 16;
    const u64 port = gid.low & 0xffff;
    return one_of(side, near_side, far_side) && one_of(port, 1U, 2U) ? side << 4 | port : 0;
}

wire::Mad answer_path_query(wire::Mad mad, u16 wrong_lid)
{
    constexpr u16 no_records = 0x0300;
    constexpr u8 exactly = IB_SA_EQ << 6;
    auto& query = reinterpret_cast<PathQuery&>(mad.payload);
    query.destination_lid = wrong_lid ?: lid_of(query.destination);
    query.source_lid = lid_of(query.source);
    query.mtu = exactly | IB_MTU_2048;
    query.rate = exactly | IB_RATE_10_GBPS;
    query.lifetime = exactly | 10;
    mad.header.status = query.destination_lid ? 0 : no_records;
    return mad;
}

/// The 40 bytes before a received datagram. An IPv4 header takes only the last 20.
union NetworkHeader {
    struct {
        Be32 version_class_and_flow;
        Be16 length;
        u8 next_header;
        u8 hop_limit;
        Gid from;
        Gid to;
    } wide;
    struct {
        std::array<u8, 20> unused;
        u8 version_and_length;
        u8 service_type;
        std::array<u8, 10> others;
        Be32 from;
        Be32 to;
    } ipv4;
};
static_assert(sizeof(NetworkHeader) == sizeof(ib_grh));

rdma_network_type describe(const Frame& frame, NetworkHeader& header)
{
    const bool over_udp = frame.gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
    if (over_udp && frame.to.is_ipv4()) {
        header.ipv4.version_and_length = 0x45;
        header.ipv4.service_type = frame.traffic_class;
        header.ipv4.from = frame.from.ipv4();
        header.ipv4.to = frame.to.ipv4();
        return RDMA_NETWORK_IPV4;
    }
    header.wide.version_class_and_flow = 6 << 28 | frame.traffic_class << 20;
    header.wide.hop_limit = frame.hop_limit;
    header.wide.from = frame.from;
    header.wide.to = frame.to;
    return over_udp ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

} // namespace

Frame Frame::along(const rdma_ah_attr& vector)
{
    Frame frame{.port = vector.port_num,
                .to = Gid::of(vector.grh.dgid),
                .hop_limit = vector.grh.hop_limit,
                .traffic_class = vector.grh.traffic_class,
                .service_level = vector.sl};
    const ib_gid_attr* source = vector.grh.sgid_attr;
    if (vector.type != RDMA_AH_ATTR_TYPE_ROCE) {
        frame.to_lid = vector.ib.dlid;
    } else if (EXPECT(source)) {
        // This fails once the GID's address is gone, and the frame then has no source MAC.
        rdma_read_gid_l2_fields(source, &frame.vlan, frame.from_mac.data());
        frame.to_mac = std::bit_cast<Mac>(vector.roce.dmac);
        frame.gid_type = source->gid_type;
        frame.from = Gid::of(source->gid);
    }
    return frame;
}

Result<Box<Fabric>> Fabric::roce()
{
    auto fabric = TRY(Box<Fabric>::make(GFP_KERNEL));
    TRY(fabric->near.add_roce("near0", init_net, {"near1", "near2"}));
    TRY(fabric->far.add_roce("far0", far_network(), {"far1", "far2"}));
    return fabric;
}

Result<Box<Fabric>> Fabric::infiniband()
{
    auto fabric = TRY(Box<Fabric>::make(GFP_KERNEL));
    TRY(fabric->near.add_infiniband("near0"));
    TRY(fabric->far.add_infiniband("far0"));
    return fabric;
}

Operation Fabric::operation_for(const wire::Mad& mad, Operation stage)
{
    if (mad.header.management_class != administration_class)
        return stage;
    return mad.header.attribute_id == path_record ? Operation::path_query : Operation::membership;
}

/// It grants a membership as it was asked for.
wire::Mad Fabric::administer(const wire::Mad& query)
{
    constexpr u8 get = 0x01;
    constexpr u8 set = 0x02;
    constexpr u8 response = 0x80;
    constexpr u16 no_resources = 0x0100;
    const Operation operation = operation_for(query, {});
    wire::Mad answer =
        operation == Operation::path_query ? answer_path_query(query, wrong_lid.load()) : query;
    answer.header.method = response | (query.header.method == set ? get : query.header.method);
    if (faults.strikes(operation))
        answer.header.status = no_resources;
    return answer;
}

void Fabric::carry(FakeDevice& sender, const Frame& frame, const wire::Mad& mad)
{
    if (mad.header.management_class == wire::cm_class)
        sender.sent_[wire::index_of(mad.attribute())] = frame;
    else if (mad.header.attribute_id == path_record)
        path_queries.add(1);
    if (unplugged.load())
        return;
    if (mad.header.management_class == administration_class) {
        if (!administrator_is_deaf.load())
            sender.receive(frame, frame.to_lid, administer(mad));
        return;
    }
    const u16 own_lid = sender.lid(frame.port);
    const bool to_itself = sender.is_roce() ? frame.from == frame.to : frame.to_lid == own_lid;
    FakeDevice& receiver = to_itself ? sender : &sender == &near ? far : near;
    if (receiver.is_roce() || frame.to_lid == receiver.lid(frame.port))
        receiver.receive(frame, own_lid, mad);
}

void FakeDevice::receive(const Frame& frame, u16 from_lid, const wire::Mad& mad)
{
    Port& arrival = port(frame.port);
    Work* work = arrival.receives.pop_front();
    if (!work)
        return;
    NetworkHeader header{};
    ib_wc& completion = work->completion;
    completion.opcode = IB_WC_RECV;
    completion.byte_len = sizeof(header) + sizeof(mad);
    completion.src_qp = 1;
    completion.sl = frame.service_level;
    if (is_roce()) {
        completion.network_hdr_type = describe(frame, header);
        completion.vlan_id = frame.vlan;
        completion.wc_flags = IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE |
                              (frame.vlan == untagged ? 0 : int{IB_WC_WITH_VLAN});
    } else {
        completion.slid = from_lid;
    }
    __builtin_memcpy(work->buffer, &header, sizeof(header));
    __builtin_memcpy(work->buffer + sizeof(header), &mad, sizeof(mad));
    finish(arrival, *work);
}

void FakeDevice::finish(Port& port, Work& work)
{
    work.completion.qp = port.qp;
    work.completion.port_num = port.qp->port;
    port.completions.push_back(work);
    ib_cq* queue = port.qp->recv_cq;
    queue->comp_handler(queue, queue->cq_context);
}

void FakeDevice::outdate_caches() const
{
    // Any other event would have ib_core make new handles of its own.
    ib_event event{};
    event.device = device_;
    event.element.port_num = 1;
    event.event = IB_EVENT_DEVICE_FATAL;
    ib_dispatch_event(&event);
}

bool FakeDevice::has_gid(const char* host, u32 port) const
{
    const auto gid = at(host).host().as<ib_gid>();
    return bool{
        adopt(rdma_find_gid_by_port(device_, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP, port, nullptr))};
}

bool FakeDevice::comes_to_have(const char* host, u32 port) const
{
    return eventually([&] { return has_gid(host, port); });
}

bool FakeDevice::comes_to_lack(const char* host, u32 port) const
{
    return eventually([&] { return !has_gid(host, port); });
}

Frame FakeDevice::sent(wire::Attribute attribute)
{
    const auto guard = fabric_.lock_.lock();
    return sent_[wire::index_of(attribute)];
}

bool make_near_default_to_roce_v1()
{
    return shell("cd /sys/kernel/config/rdma_cm; mkdir near0;"
                 "echo 'IB/RoCE v1' >near0/ports/1/default_roce_mode; rmdir near0");
}

} // namespace cmxx::test
