// SPDX-License-Identifier: GPL-2.0
/// Each message is read from Linux's bytes, and written again from zeros to give the same bytes.
#include "kunit/mad/captured.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::wire;
using namespace cmxx::test;

namespace {

constexpr u32 active_id = 0x84ab05ee;
constexpr u32 passive_id = 0x87ab05ee;
constexpr u64 service_id = 0x1122334455667788;
constexpr std::array<u8, 72> hello{'h', 'e', 'l', 'l', 'o'};

/// A reference MAD and our copy of it, which must be equal by the end of the scope.
template <Message T> struct Twins : Pinned {
    Twins(const Mad& original, u32 modifier = 0) : reference(original), read(original.as<T>())
    {
        EXPECT(is_well_formed(reference));
        EXPECT_EQ(reference.attribute(), T::attribute);
        EXPECT_EQ(reference.header.attribute_modifier, modifier);
        copy.stamp(T::attribute, reference.header.transaction_id);
        copy.header.attribute_modifier = modifier;
    }

    ~Twins() { EXPECT_EQ(captured::bytes_of(copy), captured::bytes_of(reference)); }

    void has_private_data(size_t size)
    {
        const Bytes data = Bytes(captured::counting).first(size);
        EXPECT_EQ(private_data(reference), data);
        EXPECT(copy_into(written.private_data, data));
    }

    const Mad& reference;
    const T& read;
    Mad copy{};
    T& written = copy.as<T>();
};

/// For the messages that Linux cannot send: bytes at the specification's payload offsets.
struct Specified {
    Specified(u16 attribute, size_t private_offset)
    {
        mad.stamp(static_cast<Attribute>(attribute), 7);
        EXPECT(copy_into(std::span(mad.payload).subspan(private_offset),
                         Bytes(captured::counting).first(mad_payload_size - private_offset)));
    }

    void put(size_t offset, std::initializer_list<u8> bytes)
    {
        for (const u8 byte : bytes)
            mad.payload[offset++] = byte;
    }

    Mad mad{};
};

} // namespace

/// Checks one field of `twins` in both directions.
#define FIELD(name, ...)                                                                           \
    do {                                                                                           \
        EXPECT(twins.read.name == (__VA_ARGS__));                                                  \
        twins.written.name = (__VA_ARGS__);                                                        \
    } while (false)

TEST(header)
{
    EXPECT_EQ(captured::req.header.transaction_id, 0x00000002ee05ab84);
    EXPECT_EQ(captured::req.header.status, 0);
    EXPECT_EQ(ids_of(captured::rtu).local, active_id);
    EXPECT_EQ(ids_of(captured::rtu).remote, passive_id);
}

static void request_fields(Twins<ConnectRequest>& twins, u32 id, Service service)
{
    FIELD(local_id, id);
    FIELD(vendor_id, 0xc1c2c3);
    FIELD(service_id, service_id);
    FIELD(local_guid, captured::guid);
    FIELD(local_qpn, 0xa1a2a3);
    FIELD(initiator_depth, 9);
    FIELD(remote_response_timeout, 20);
    FIELD(flow_control, 1);
    FIELD(starting_psn, 0xb1b2b3);
    FIELD(local_response_timeout, 19);
    FIELD(pkey, 0xffff);
    FIELD(mtu, 3);
    FIELD(max_cm_retries, 13);
    FIELD(primary.local_lid, 0xffff);
    FIELD(primary.remote_lid, 0xffff);
    FIELD(primary.local_gid, Gid::of_ipv4(0xc0000201));
    FIELD(primary.remote_gid, Gid::of_ipv4(0xc0000202));
    FIELD(primary.flow_label, 0xabcde);
    FIELD(primary.packet_rate, 7);
    FIELD(primary.traffic_class, 0x68);
    FIELD(primary.hop_limit, 64);
    FIELD(primary.service_level, 5);
    FIELD(primary.ack_timeout, 16);
    EXPECT(!has_alternate_path(twins.read));
    EXPECT_EQ(service_of(twins.read), service);
    set_service(twins.written, service);
    twins.has_private_data(92);
}

TEST(req)
{
    Twins<ConnectRequest> twins(captured::req, 0xd1d2d3d4);
    request_fields(twins, active_id, Service::reliable);
    FIELD(responder_resources, 4);
    FIELD(retry_count, 6);
    FIELD(rnr_retry_count, 5);
    FIELD(srq, 1);
}

TEST(req_for_xrc)
{
    Twins<ConnectRequest> twins(captured::xrc_req, 0xd1d2d3d4);
    request_fields(twins, 0x82ab05ee, Service::extended);
}

TEST(req_fields_that_linux_leaves_empty_on_roce)
{
    Specified request(0x10, 140);
    request.put(28, {1, 2, 3, 4});
    request.put(36, {5, 6, 7, 0, 8, 9, 10, 0x02});
    request.put(94, {0x08, 0, 0x11, 0x12, 0x13, 0x14});
    request.put(139, {0xf8});
    Twins<ConnectRequest> twins(request.mad);
    FIELD(local_qkey, 0x01020304);
    FIELD(local_eecn, 0x050607);
    FIELD(remote_eecn, 0x08090a);
    FIELD(service_type, number(Service::unreliable));
    FIELD(primary.subnet_local, 1);
    FIELD(alternate.local_lid, 0x1112);
    FIELD(alternate.remote_lid, 0x1314);
    FIELD(alternate.ack_timeout, 31);
    EXPECT(has_alternate_path(twins.read));
    twins.has_private_data(92);
}

TEST(mra)
{
    Twins<Acknowledgement> twins(captured::mra);
    FIELD(local_id, passive_id);
    FIELD(remote_id, active_id);
    FIELD(subject, number(Subject::req));
    FIELD(service_timeout, 21);
    twins.has_private_data(222);
}

TEST(rej_by_the_consumer)
{
    Twins<Reject> twins(captured::consumer_rej);
    FIELD(remote_id, 0x86ab05ee);
    FIELD(subject, number(Subject::req));
    FIELD(reason, number(Reason::consumer));
    FIELD(info_length, 5);
    FIELD(info, hello);
    twins.has_private_data(148);
}

TEST(rej_for_a_timeout)
{
    Twins<Reject> twins(captured::timeout_rej);
    FIELD(local_id, 0x80ab05ee);
    FIELD(subject, number(Subject::other));
    FIELD(reason, number(Reason::timeout));
    FIELD(info_length, 8);
    FIELD(sender_guid, captured::guid);
}

TEST(rej_of_a_rep)
{
    Twins<Reject> twins(captured::rep_rej);
    FIELD(local_id, 0x82ab05ee);
    FIELD(remote_id, 0x8dab05ee);
    FIELD(subject, number(Subject::rep));
    FIELD(reason, number(Reason::consumer));
}

static void reply_fields(Twins<ConnectReply>& twins, u32 local_id, u32 remote_id)
{
    FIELD(local_id, local_id);
    FIELD(remote_id, remote_id);
    FIELD(starting_psn, 0x616263);
    FIELD(responder_resources, 7);
    FIELD(target_ack_delay, 15);
    FIELD(failover_accepted, 2);
    FIELD(rnr_retry_count, 3);
    FIELD(srq, 1);
    FIELD(local_guid, captured::guid);
    EXPECT_EQ(twins.read.vendor_id(), 0x717273);
    twins.written.set_vendor_id(0x717273);
    twins.has_private_data(196);
}

TEST(rep)
{
    Twins<ConnectReply> twins(captured::rep, 0x81828384);
    reply_fields(twins, passive_id, active_id);
    FIELD(local_qpn, 0x515253);
    FIELD(initiator_depth, 3);
    FIELD(flow_control, 1);
}

TEST(rep_for_xrc)
{
    Twins<ConnectReply> twins(captured::xrc_rep, 0x81828384);
    reply_fields(twins, 0x8dab05ee, 0x82ab05ee);
    FIELD(local_eecn, 0x515253);
}

TEST(rtu)
{
    Twins<ReadyToUse> twins(captured::rtu);
    FIELD(local_id, active_id);
    FIELD(remote_id, passive_id);
    twins.has_private_data(224);
}

TEST(dreq)
{
    Twins<DisconnectRequest> twins(captured::dreq);
    FIELD(local_id, active_id);
    FIELD(remote_id, passive_id);
    FIELD(remote_qpn, 0x515253);
    twins.has_private_data(220);
}

TEST(drep)
{
    Twins<DisconnectReply> twins(captured::drep);
    FIELD(local_id, passive_id);
    FIELD(remote_id, active_id);
    twins.has_private_data(224);
}

TEST(sidr_req)
{
    Twins<ServiceRequest> twins(captured::sidr_req);
    FIELD(request_id, 0x8cab05ee);
    FIELD(pkey, 0xffff);
    FIELD(service_id, service_id);
    twins.has_private_data(216);
}

TEST(sidr_rep)
{
    Twins<ServiceReply> twins(captured::sidr_rep, 0x81828384);
    FIELD(request_id, 0x8cab05ee);
    FIELD(status, 3);
    // Linux 6.12 sends the information without its length, and the vendor without its top byte.
    FIELD(info_length, 0);
    FIELD(vendor_high, 0x72);
    FIELD(vendor_low, 0x73);
    FIELD(qpn, 0x515253);
    FIELD(service_id, service_id);
    FIELD(qkey, 0x91929394);
    FIELD(info, hello);
    twins.has_private_data(136);
}

TEST(lap)
{
    Specified lap(0x19, 64);
    lap.put(0, {1, 2, 3, 4, 5, 6, 7, 8});
    lap.put(12, {0xa1, 0xa2, 0xa3, 19 << 3});
    lap.put(20, {0x11, 0x12, 0x13, 0x14});
    lap.put(34, {0xff, 0xff, 192, 0, 2, 1});
    lap.put(50, {0xff, 0xff, 192, 0, 2, 2});
    lap.put(56, {0xab, 0xcd, 0xe0, 0x68, 64, 0x27, 0x58, 17 << 3});
    Twins<LoadAlternatePath> twins(lap.mad);
    FIELD(local_id, 0x01020304);
    FIELD(remote_id, 0x05060708);
    FIELD(remote_qpn, 0xa1a2a3);
    FIELD(remote_response_timeout, 19);
    FIELD(path.local_lid, 0x1112);
    FIELD(path.remote_lid, 0x1314);
    FIELD(path.local_gid, Gid::of_ipv4(0xc0000201));
    FIELD(path.remote_gid, Gid::of_ipv4(0xc0000202));
    FIELD(path.flow_label, 0xabcde);
    FIELD(path.traffic_class, 0x68);
    FIELD(path.hop_limit, 64);
    FIELD(path.packet_rate, 0x27);
    FIELD(path.service_level, 5);
    FIELD(path.subnet_local, 1);
    FIELD(path.ack_timeout, 17);
    twins.has_private_data(168);
}

TEST(apr)
{
    Specified apr(0x1a, 84);
    apr.put(0, {1, 2, 3, 4, 5, 6, 7, 8, 5, 13});
    apr.put(12, {'h', 'e', 'l', 'l', 'o'});
    Twins<AlternatePathResponse> twins(apr.mad);
    FIELD(local_id, 0x01020304);
    FIELD(remote_id, 0x05060708);
    FIELD(info_length, 5);
    FIELD(status, 13);
    FIELD(info, hello);
    twins.has_private_data(148);
}

SUITE("wire_layout");
