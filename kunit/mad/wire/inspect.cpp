// SPDX-License-Identifier: GPL-2.0
#include "kunit/mad/captured.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::wire;
using namespace cmxx::test;

TEST(only_the_right_versions_class_and_method_are_well_formed)
{
    for (u8 MadHeader::* field : {&MadHeader::base_version, &MadHeader::management_class,
                                  &MadHeader::class_version, &MadHeader::method})
        for (u32 value = 0; value <= 0xff; ++value) {
            const Note note("value", value);
            Mad mad = captured::req;
            mad.header.*field = static_cast<u8>(value);
            ASSERT_EQ(is_well_formed(mad), value == captured::req.header.*field);
        }
}

TEST(only_the_eleven_attributes_are_well_formed)
{
    Mad mad{};
    for (u32 value = 0; value <= 0xffff; ++value) {
        const Note note("attribute", value);
        mad.stamp(static_cast<Attribute>(value), 1);
        ASSERT_EQ(is_well_formed(mad), value >= 0x10 && value <= 0x1a);
    }
}

template <Message T> static void check_info_length()
{
    Mad mad{};
    mad.stamp(T::attribute, 1);
    for (const u8 length : {0, 72, 73, 127}) {
        const Note note("length", length);
        mad.as<T>().info_length = length;
        EXPECT_EQ(is_well_formed(mad), length <= 72);
    }
}

TEST(information_must_fit_its_field)
{
    check_info_length<Reject>();
    check_info_length<ServiceReply>();
    check_info_length<AlternatePathResponse>();
}

TEST(a_message_names_its_addressee)
{
    EXPECT_EQ(addressee(captured::req), 0);
    EXPECT_EQ(addressee(captured::sidr_req), 0);
    EXPECT_EQ(addressee(captured::timeout_rej), 0);
    EXPECT_EQ(addressee(captured::rep), ids_of(captured::req).local);
    EXPECT_EQ(addressee(captured::dreq), ids_of(captured::rep).local);
    EXPECT_EQ(addressee(captured::sidr_rep), ids_of(captured::sidr_req).local);
}

TEST(any_changed_bit_changes_the_fingerprint)
{
    for (size_t bit = 0; bit < 8 * mad_payload_size; ++bit) {
        const Note note("bit", bit);
        Mad mad = captured::req;
        mad.payload[bit / 8] ^= 1 << bit % 8;
        ASSERT(fingerprint(mad) != fingerprint(captured::req));
    }
}

TEST(unknown_services_are_recognised)
{
    ConnectRequest request{};
    request.service_type = 2;
    EXPECT_EQ(service_of(request), Service::unknown);
    request.service_type = 3;
    request.extended_service_type = 2;
    EXPECT_EQ(service_of(request), Service::unknown);
    set_service(request, Service::unreliable);
    EXPECT_EQ(service_of(request), Service::unreliable);
    EXPECT_EQ(request.extended_service_type, 0);
}

TEST(a_long_lid_is_an_alternate_path)
{
    ConnectRequest request{};
    request.alternate.local_gid.low = omni_path_oui << 40 | 0x12345;
    EXPECT(has_alternate_path(request));
}

TEST(a_stranger_is_rejected_as_linux_would)
{
    Mad answer{};
    reject_stranger(captured::xrc_rep, Reason::consumer, answer);
    EXPECT_EQ(captured::bytes_of(answer), captured::bytes_of(captured::rep_rej));

    answer = {};
    reject_stranger(captured::req, Reason::invalid_service_id, answer);
    EXPECT_EQ(ids_of(answer).local, 0);
    EXPECT_EQ(addressee(answer), ids_of(captured::req).local);
    EXPECT_EQ(answer.as<Reject>().subject, number(Subject::req));
    EXPECT_EQ(answer.as<Reject>().reason, 8);
}

TEST(a_strangers_disconnect_is_confirmed_as_linux_would)
{
    Mad answer{};
    confirm_stranger(captured::dreq, answer);
    Mad expected = captured::drep;
    expected.as<DisconnectReply>().private_data = {};
    EXPECT_EQ(captured::bytes_of(answer), captured::bytes_of(expected));
}

SUITE("wire_inspect");
