// SPDX-License-Identifier: GPL-2.0
#include "mad/refusals.hpp"

#include "mad/module.hpp"

namespace cmxx::mad {

void report_refusal(Port& port, const Packet& request, const ib_gid_attr* source,
                    cmxx_refusal_reason reason)
{
    const wire::Mad& mad = request.mad();
    const bool is_look_up = mad.attribute() == wire::Attribute::sidr_req;
    const cmxx_refusal refusal{
        .device = &port.device(),
        .port = port.number(),
        .source = source,
        .service_id = is_look_up ? mad.as<wire::ServiceRequest>().service_id
                                 : mad.as<wire::ConnectRequest>().service_id,
        .private_data = wire::private_data(mad).data(),
        .is_look_up = is_look_up,
        .reason = reason,
    };
    const RcuSection rcu;
    if (const auto watcher = manager->refusal_watcher.load())
        watcher(&refusal);
}

} // namespace cmxx::mad

void cmxx_ib_cm_watch_refusals(void (*watcher)(const cmxx_refusal*))
{
    if (cmxx::mad::manager->refusal_watcher.exchange(watcher))
        synchronize_rcu();
}
