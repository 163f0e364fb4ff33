// SPDX-License-Identifier: GPL-2.0
#include "tools/simulator/encoding.hpp"

namespace cmxx::simulator {

wire::Mad to_mad(const Packet& packet)
{
    wire::Mad mad{};
    mad.stamp(packet.attribute, 0);
    ids_of(mad).local = packet.sender;
    if (packet.attribute != Attribute::sidr_rep)
        ids_of(mad).remote = packet.receiver;
    switch (packet.attribute) {
    case Attribute::req: {
        auto& request = mad.as<wire::ConnectRequest>();
        request.local_qpn = packet.qpn;
        request.starting_psn = packet.call;
        request.local_response_timeout = packet.terms.response_timeout;
        request.remote_response_timeout = packet.terms.response_timeout;
        request.max_cm_retries = packet.terms.retries;
        request.primary.ack_timeout = packet.terms.packet_lifetime + 1;
        break;
    }
    case Attribute::sidr_req:
        mad.as<wire::ServiceRequest>().service_id = packet.call;
        break;
    case Attribute::rep:
        mad.as<wire::ConnectReply>().local_qpn = packet.qpn;
        break;
    case Attribute::dreq:
        mad.as<wire::DisconnectRequest>().remote_qpn = packet.qpn;
        break;
    case Attribute::mra:
        mad.as<wire::Acknowledgement>().subject = number(packet.subject);
        mad.as<wire::Acknowledgement>().service_timeout = packet.service_timeout;
        break;
    case Attribute::rej:
        mad.as<wire::Reject>().subject = number(packet.subject);
        mad.as<wire::Reject>().reason = packet.reason;
        break;
    default:
        break;
    }
    return mad;
}

Packet to_packet(const wire::Mad& mad, const Arguments& draft, Id author)
{
    // An MRA has its subject in the same place. Other messages' receivers do not look.
    const auto& reject = mad.as<wire::Reject>();
    const bool is_dreq = mad.attribute() == Attribute::dreq;
    return {.attribute = mad.attribute(),
            .peer = draft.peer,
            .sender = ids_of(mad).local,
            .receiver = addressee(mad),
            .subject = static_cast<wire::Subject>(u8{reject.subject}),
            .reason = reject.reason,
            .has_guid = reject.info_length != 0,
            .service_timeout = mad.as<wire::Acknowledgement>().service_timeout,
            .terms = draft.terms,
            .qpn = is_dreq ? u32{mad.as<wire::DisconnectRequest>().remote_qpn} : draft.qpn,
            .call = draft.call,
            .author = author};
}

} // namespace cmxx::simulator
