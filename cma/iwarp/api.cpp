// SPDX-License-Identifier: GPL-2.0
/// The exported functions.
#include "cma/iwarp/id.hpp"

using namespace cmxx;
using iwarp::Id;

namespace {

/// A call may raise an event whose handler destroys the id before the call has returned.
Ref<Id> hold(iw_cm_id* id)
{
    return share(Id::of(id));
}

} // namespace

iw_cm_id* iw_create_cm_id(ib_device* device, int (*handler)(iw_cm_id*, iw_cm_event*), void* context)
{
    auto id = Id::create(GFP_KERNEL, device, handler, context);
    return pointer_or_error(id ? Result((*id).leak()->handle()) : id.error());
}

void iw_destroy_cm_id(iw_cm_id* id)
{
    hold(id)->destroy();
}

int iw_cm_listen(iw_cm_id* id, int backlog)
{
    return hold(id)->listen(backlog).status();
}

int iw_cm_connect(iw_cm_id* id, iw_cm_conn_param* parameters)
{
    return hold(id)->connect(*parameters).status();
}

int iw_cm_accept(iw_cm_id* id, iw_cm_conn_param* parameters)
{
    return hold(id)->accept(*parameters).status();
}

int iw_cm_reject(iw_cm_id* id, const void* private_data, u8 size)
{
    return hold(id)->reject(bytes_at(private_data, size)).status();
}

int iw_cm_disconnect(iw_cm_id* id, int abrupt)
{
    return hold(id)->disconnect(abrupt ? iwarp::HangUp::abrupt : iwarp::HangUp::graceful).status();
}

int iw_cm_init_qp_attr(iw_cm_id* id, ib_qp_attr* attributes, int* mask)
{
    return Id::of(id).describe_qp(*attributes, *mask).status();
}

u32 cmxx_iw_cm_take_overflows(iw_cm_id* listener)
{
    return Id::of(listener).take_overflows();
}

const char* iwcm_reject_msg(int reason)
{
    // Administrators search their logs for these words, so they are Linux's.
    switch (reason) {
    case -ECONNREFUSED:
        return "refused by remote application";
    case -ECONNRESET:
        return "reset by remote host";
    case -ETIMEDOUT:
        return "setup timeout";
    default:
        return "unrecognized reason";
    }
}
