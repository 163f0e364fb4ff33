// SPDX-License-Identifier: GPL-2.0
/// Questions about a received MAD that need no connection.
#pragma once

#include "mad/wire/messages.hpp"

namespace cmxx::wire {

/// Whether this is a CM message that can be read without going past any of its fields.
bool is_well_formed(const Mad& mad);

/// The receiver's id that the message is for; zero if it names none.
u32 addressee(const Mad& mad);

Bytes private_data(const Mad& mad);

/// Tells a retransmission from another request that reuses the sender's id.
u32 fingerprint(const Mad& mad);

enum class Service : u8 { reliable, unreliable, extended, unknown };

Service service_of(const ConnectRequest& request);
void set_service(ConnectRequest& request, Service service);

/// Omni-Path carries a LID that is too long for its field in a GID with this prefix.
inline constexpr u64 omni_path_oui = 0x00066a;

inline bool holds_long_lid(const Gid& gid)
{
    return gid.low >> 40 == omni_path_oui;
}

inline bool has_alternate_path(const ConnectRequest& request)
{
    return request.alternate.local_lid != 0 || holds_long_lid(request.alternate.local_gid);
}

/// Each fills a zeroed MAD with the answer to a message for which there is no connection.
void reject_stranger(const Mad& request_or_reply, Reason reason, Mad& answer);
void confirm_stranger(const Mad& disconnect_request, Mad& answer);

} // namespace cmxx::wire
