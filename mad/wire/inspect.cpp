// SPDX-License-Identifier: GPL-2.0
#include "mad/wire/inspect.hpp"

namespace cmxx::wire {
namespace {

template <Message T> bool info_fits(const Mad& mad)
{
    const T& message = mad.as<T>();
    return message.info_length <= message.info.size();
}

/// Private data always ends the message.
template <Message... T> constexpr auto private_data_sizes()
{
    std::array<u8, attribute_count> sizes{};
    ((sizes[index_of(T::attribute)] = sizeof(T::private_data)), ...);
    return sizes;
}

constexpr u8 service_type_extended = 3;
constexpr u8 extended_type_xrc = 1;

void address_answer(const Mad& received, Attribute attribute, Mad& answer)
{
    answer.stamp(attribute, received.header.transaction_id);
    ids_of(answer).local = addressee(received);
    ids_of(answer).remote = ids_of(received).local;
}

} // namespace

bool is_well_formed(const Mad& mad)
{
    const MadHeader& header = mad.header;
    if (header.base_version != base_version || header.management_class != cm_class ||
        header.class_version != cm_class_version || header.method != method_send)
        return false;

    switch (mad.attribute()) {
    case Attribute::rej:
        return info_fits<Reject>(mad);
    case Attribute::apr:
        return info_fits<AlternatePathResponse>(mad);
    case Attribute::sidr_rep:
        return info_fits<ServiceReply>(mad);
    default:
        return index_of(mad.attribute()) < attribute_count;
    }
}

u32 addressee(const Mad& mad)
{
    if (one_of(mad.attribute(), Attribute::req, Attribute::sidr_req))
        return 0;
    if (mad.attribute() == Attribute::sidr_rep)
        return mad.as<ServiceReply>().request_id;
    return ids_of(mad).remote;
}

Bytes private_data(const Mad& mad)
{
    static constexpr auto sizes =
        private_data_sizes<ConnectRequest, Acknowledgement, Reject, ConnectReply, ReadyToUse,
                           DisconnectRequest, DisconnectReply, ServiceRequest, ServiceReply,
                           LoadAlternatePath, AlternatePathResponse>();
    return Bytes(mad.payload).last(sizes[index_of(mad.attribute())]);
}

u32 fingerprint(const Mad& mad)
{
    u64 sum = 0;
    for (size_t at = 0; at < mad_payload_size; at += sizeof(u64)) {
        u64 word = 0;
        __builtin_memcpy(&word, &mad.payload[at], sizeof(word));
        sum = std::rotl(sum, 7) + word;
    }
    return static_cast<u32>(sum * 0x9e3779b97f4a7c15 >> 32);
}

Service service_of(const ConnectRequest& request)
{
    const u8 type = request.service_type;
    if (type <= number(Service::unreliable))
        return static_cast<Service>(type);
    const bool xrc =
        type == service_type_extended && request.extended_service_type == extended_type_xrc;
    return xrc ? Service::extended : Service::unknown;
}

void set_service(ConnectRequest& request, Service service)
{
    const bool xrc = service == Service::extended;
    request.service_type = xrc ? service_type_extended : number(service);
    request.extended_service_type = xrc ? extended_type_xrc : 0;
}

void reject_stranger(const Mad& request_or_reply, Reason reason, Mad& answer)
{
    address_answer(request_or_reply, Attribute::rej, answer);
    const bool request = request_or_reply.attribute() == Attribute::req;
    answer.as<Reject>().subject = number(request ? Subject::req : Subject::rep);
    answer.as<Reject>().reason = number(reason);
}

void confirm_stranger(const Mad& disconnect_request, Mad& answer)
{
    address_answer(disconnect_request, Attribute::drep, answer);
}

} // namespace cmxx::wire
