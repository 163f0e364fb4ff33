// SPDX-License-Identifier: GPL-2.0
/// The messages of the connection protocol. "Local" is always the sender's side.
#pragma once

#include "base/gid.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::wire {

/// How a REQ describes its primary and its alternate path.
struct RequestPath {
    Be16 local_lid;
    Be16 remote_lid;
    Gid local_gid;
    Gid remote_gid;
    union {
        Bits<u32, 31, 12> flow_label;
        Bits<u32, 5, 0> packet_rate;
    };
    u8 traffic_class;
    u8 hop_limit;
    union {
        Bits<u8, 7, 4> service_level;
        Bits<u8, 3, 3> subnet_local;
    };
    Bits<u8, 7, 3> ack_timeout;
};

/// REQ. IBA 12.6.5.
struct ConnectRequest {
    static constexpr Attribute attribute = Attribute::req;

    Be32 local_id;
    Bits<u32, 23, 0> vendor_id;
    Be64 service_id;
    Be64 local_guid;
    Be32 reserved;
    Be32 local_qkey;
    union {
        Bits<u32, 31, 8> local_qpn;
        Bits<u32, 7, 0> responder_resources;
    };
    union {
        Bits<u32, 31, 8> local_eecn;
        Bits<u32, 7, 0> initiator_depth;
    };
    union {
        Bits<u32, 31, 8> remote_eecn;
        Bits<u32, 7, 3> remote_response_timeout;
        Bits<u32, 2, 1> service_type;
        Bits<u32, 0, 0> flow_control;
    };
    union {
        Bits<u32, 31, 8> starting_psn;
        Bits<u32, 7, 3> local_response_timeout;
        Bits<u32, 2, 0> retry_count;
    };
    Be16 pkey;
    union {
        Bits<u8, 7, 4> mtu;
        Bits<u8, 2, 0> rnr_retry_count;
    };
    union {
        Bits<u8, 7, 4> max_cm_retries;
        Bits<u8, 3, 3> srq;
        Bits<u8, 2, 0> extended_service_type;
    };
    RequestPath primary;
    RequestPath alternate;
    std::array<u8, 92> private_data;
};

/// The message that an MRA or a REJ is about.
enum class Subject : u8 { req, rep, other };

/// MRA. IBA 12.6.6.
struct Acknowledgement {
    static constexpr Attribute attribute = Attribute::mra;

    Be32 local_id;
    Be32 remote_id;
    Bits<u8, 7, 6> subject;
    Bits<u8, 7, 3> service_timeout;
    std::array<u8, 222> private_data;
};

/// The reasons that the manager gives by itself. IBA 12.6.7.2.
enum class Reason : u16 {
    timeout = 4,
    invalid_communication_id = 6,
    invalid_service_id = 8,
    stale_connection = 10,
    invalid_gid = 12,
    invalid_alternate_gid = 18,
    consumer = 28,
};

/// REJ. IBA 12.6.7.
struct Reject {
    static constexpr Attribute attribute = Attribute::rej;

    Be32 local_id;
    Be32 remote_id;
    Bits<u8, 7, 6> subject;
    Bits<u8, 7, 1> info_length;
    Be16 reason;
    union {
        std::array<u8, 72> info;
        /// With Reason::timeout, since the sender may never have learnt the remote id.
        Be64 sender_guid;
    };
    std::array<u8, 148> private_data;
};

/// REP. IBA 12.6.8.
struct ConnectReply {
    static constexpr Attribute attribute = Attribute::rep;

    u32 vendor_id() const { return vendor_high << 16 | vendor_middle << 8 | vendor_low; }

    void set_vendor_id(u32 id)
    {
        vendor_high = id >> 16;
        vendor_middle = id >> 8;
        vendor_low = id;
    }

    Be32 local_id;
    Be32 remote_id;
    Be32 local_qkey;
    union {
        Bits<u32, 31, 8> local_qpn;
        Bits<u32, 7, 0> vendor_high;
    };
    union {
        /// XRC puts the target's QP number here.
        Bits<u32, 31, 8> local_eecn;
        Bits<u32, 7, 0> vendor_middle;
    };
    union {
        Bits<u32, 31, 8> starting_psn;
        Bits<u32, 7, 0> vendor_low;
    };
    u8 responder_resources;
    u8 initiator_depth;
    union {
        Bits<u8, 7, 3> target_ack_delay;
        Bits<u8, 2, 1> failover_accepted;
        Bits<u8, 0, 0> flow_control;
    };
    union {
        Bits<u8, 7, 5> rnr_retry_count;
        Bits<u8, 4, 4> srq;
    };
    Be64 local_guid;
    std::array<u8, 196> private_data;
};

/// RTU. IBA 12.6.9.
struct ReadyToUse {
    static constexpr Attribute attribute = Attribute::rtu;

    Be32 local_id;
    Be32 remote_id;
    std::array<u8, 224> private_data;
};

/// DREQ. IBA 12.6.10.
struct DisconnectRequest {
    static constexpr Attribute attribute = Attribute::dreq;

    Be32 local_id;
    Be32 remote_id;
    Bits<u32, 31, 8> remote_qpn;
    std::array<u8, 220> private_data;
};

/// DREP. IBA 12.6.11.
struct DisconnectReply {
    static constexpr Attribute attribute = Attribute::drep;

    Be32 local_id;
    Be32 remote_id;
    std::array<u8, 224> private_data;
};

/// The same facts as a RequestPath, in another order.
struct LoadedPath {
    Be16 local_lid;
    Be16 remote_lid;
    Gid local_gid;
    Gid remote_gid;
    union {
        Bits<u32, 31, 12> flow_label;
        Bits<u32, 7, 0> traffic_class;
    };
    u8 hop_limit;
    Bits<u8, 5, 0> packet_rate;
    union {
        Bits<u8, 7, 4> service_level;
        Bits<u8, 3, 3> subnet_local;
    };
    Bits<u8, 7, 3> ack_timeout;
};

/// LAP. IBA 12.8.1.
struct LoadAlternatePath {
    static constexpr Attribute attribute = Attribute::lap;

    Be32 local_id;
    Be32 remote_id;
    Be32 reserved;
    union {
        Bits<u32, 31, 8> remote_qpn;
        Bits<u32, 7, 3> remote_response_timeout;
    };
    Be32 reserved_too;
    LoadedPath path;
    std::array<u8, 168> private_data;
};

/// APR. IBA 12.8.2.
struct AlternatePathResponse {
    static constexpr Attribute attribute = Attribute::apr;

    Be32 local_id;
    Be32 remote_id;
    u8 info_length;
    u8 status;
    Be16 reserved;
    std::array<u8, 72> info;
    std::array<u8, 148> private_data;
};

/// SIDR_REQ. IBA 12.11.1.
struct ServiceRequest {
    static constexpr Attribute attribute = Attribute::sidr_req;

    Be32 request_id;
    Be16 pkey;
    Be16 reserved;
    Be64 service_id;
    std::array<u8, 216> private_data;
};

enum class ServiceStatus : u8 { found, unsupported, rejected };

/// SIDR_REP. IBA 12.11.2.
struct ServiceReply {
    static constexpr Attribute attribute = Attribute::sidr_rep;

    Be32 request_id;
    u8 status;
    u8 info_length;
    Be16 vendor_high;
    union {
        Bits<u32, 31, 8> qpn;
        Bits<u32, 7, 0> vendor_low;
    };
    Be64 service_id;
    Be32 qkey;
    std::array<u8, 72> info;
    std::array<u8, 136> private_data;
};

static_assert(Message<ConnectRequest> && Message<Acknowledgement> && Message<Reject> &&
              Message<ConnectReply> && Message<ReadyToUse> && Message<DisconnectRequest> &&
              Message<DisconnectReply> && Message<LoadAlternatePath> &&
              Message<AlternatePathResponse> && Message<ServiceRequest> && Message<ServiceReply>);

/// How every message but REQ, SIDR_REQ and SIDR_REP begins.
struct Ids {
    Be32 local;
    Be32 remote;
};

inline Ids& ids_of(Mad& mad)
{
    return reinterpret_cast<Ids&>(mad.payload);
}

inline const Ids& ids_of(const Mad& mad)
{
    return reinterpret_cast<const Ids&>(mad.payload);
}

} // namespace cmxx::wire
